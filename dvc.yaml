# The stage graph. `dvc repro` runs it, and so does `minefire run`. Settings are in params.yaml.

vars:
  # The extra folders let `dvc repro` find minefire when its environment is not activated.
  - stage: env PATH="$PATH:.minefire/bin:.venv/bin" minefire stage

stages:
  # Hashes what DVC cannot watch: minefire's installed code, and sources anywhere on the disk.
  fingerprint:
    cmd: ${stage} fingerprint
    always_changed: true
    outs:
      - outputs/fingerprints: {cache: false, persist: true}

  dataset:
    cmd: ${stage} dataset
    deps: [outputs/fingerprints/dataset]
    params: [data, demo]
    outs: [outputs/dataset]

  validate:
    cmd: ${stage} validate
    deps: [outputs/fingerprints/validate, outputs/dataset]
    params: [data]
    outs: [outputs/validation, outputs/validated.txt]

  train:
    foreach: ${candidates}
    do:
      cmd: ${stage} train ${key}
      deps:
        - outputs/fingerprints/train@${key}
        - outputs/validated.txt
      params:
        - candidates.${key}
        - training.from_champion
      outs:
        - outputs/models/${key}

  # One verifier serves every candidate. It keeps its result if only the held-out clips have changed.
  verifier:
    cmd: ${stage} verifier
    deps: [outputs/fingerprints/verifier, outputs/validated.txt]
    outs:
      - outputs/verifier: {persist: true}

  export:
    foreach: ${candidates}
    do:
      cmd: ${stage} export ${key}
      deps:
        - outputs/fingerprints/export
        - outputs/validated.txt
        - outputs/models/${key}
        - outputs/verifier
      params: [export]
      outs:
        - outputs/bundles/${key}

  evaluate:
    foreach: ${candidates}
    do:
      cmd: ${stage} evaluate ${key}
      deps:
        - outputs/fingerprints/evaluate
        - outputs/dataset/dataset.json
        - outputs/models/${key}
        - outputs/bundles/${key}
      outs:
        - outputs/reports/${key}
      metrics:
        - outputs/metrics/${key}.json
      plots:
        - outputs/plots/${key}/losses.csv: {x: epoch, y: loss}
        - outputs/plots/${key}/precision_recall.csv: {x: recall, y: precision}
        - outputs/plots/${key}/samples.jpg

  compare:
    cmd: ${stage} compare
    deps: [outputs/fingerprints/compare, outputs/dataset/dataset.json, outputs/bundles]
    params: [candidates]
    outs: [outputs/comparison]

  # The registry is not a cached output: this stage always runs, and adds only what is missing.
  publish:
    cmd: ${stage} publish
    always_changed: true
    deps: [outputs/bundles, outputs/reports, outputs/comparison]

  study:
    foreach: ${run_studies}
    do:
      cmd: ${stage} study ${item}
      deps: [outputs/fingerprints/study, outputs/dataset/dataset.json, outputs/validated.txt]
      params: [studies]
      outs:
        - outputs/studies/${item}

  publish_study:
    foreach: ${run_studies}
    do:
      cmd: ${stage} publish_study ${item}
      always_changed: true
      deps:
        - outputs/studies/${item}
