# Every setting of this workspace. An unknown key is an error. Reference: docs/pipeline.md.

data:
  sources: []                # Folders or zip files of labelled images
  classes: [fire, smoke]
  split: {train: 0.7, val: 0.2, test: 0.1}
  max_bad_share: 0.05        # Validation fails if more of a source's files are unusable
  max_drift: 0.3             # ... or if the data moved further from the last accepted version

demo:
  images: 560                # Scenes to generate while data.sources is empty
  seed: 0

candidates:                  # A name from `minefire models`, and changes to its recipe
  minefire-nano:
    image_size: 192
    epochs: 12
    minutes: 0.75
  ppl-yolo-fc:
    width: 0.25
    image_size: 128
    switches: {pgi: false}
    epochs: 8
    minutes: 0.75
    batch_size: 16
    optimizer: muon
    learning_rate: 0.005
    momentum: 0.9
    weight_decay: 0.02
    schedule: linear
    augmentation: {mosaic: 0.25, mixup: 0, rotate_degrees: 0}
  capan:
    width: 0.125
    image_size: 128
    switches: {partly_frozen: true}
    backbone_rate: 0.3
    epochs: 4
    minutes: 0.4
    batch_size: 16
    optimizer: muon
    learning_rate: 0.005
    momentum: 0.9
    weight_decay: 0.02
    schedule: linear
    augmentation: {mosaic: 0.25, mixup: 0, rotate_degrees: 0}

training:
  from_champion: false       # A candidate shaped like the champion starts from its weights
  processes: 1               # One for each GPU; above 1, candidates train under torchrun

export:
  precisions: [fp32, fp16, int8]

verifier:                    # A second, larger model that checks what the detector finds
  enabled:                   # true or false. Left empty, it is on given enough real images.

confirmation:                # The alarm's operating point
  false_alarms_per_hour: 0.25  # For each camera and class. Enough calm clips choose the thresholds by it.
  thresholds: {}             # Or pin them, as in {fire: 0.9}

alarms:
  classes: {}                # true or false for each class but fire and smoke: does it raise an alarm?

gate:                        # Floors on val. A model must also beat the champion.
  min_map50: 0.5
  min_recall: 0.1            # In each class
  max_false_alarm_rate: 0.5  # The share of empty images with a detection
  max_latency_ms: 100        # For one 720p frame, on this machine
  max_alarm_delay_s: 2       # How much later than the champion it may alarm on a fire clip
  approval: false            # true: what passes waits for `minefire registry promote`

registry:
  name: minefire-demo        # Nodes follow models:/NAME@champion

run_studies: []              # ablation, comparison

studies:                     # Changes to the papers' recipes: for every row, then by model
  recipe:                    # Small enough for a CPU. Muon needs far fewer epochs than SGD.
    width: 0.25
    image_size: 128
    epochs: 6
    batch_size: 16
    optimizer: muon
    learning_rate: 0.005
    backbone_rate: 0.3
    momentum: 0.9
    weight_decay: 0.05
    schedule: linear
    augmentation: {mosaic: 0.2, mixup: 0, rotate_degrees: 0, background_crops: 0}
  models:
    capan: {switches: {partly_frozen: true}}
    fcos: {switches: {partly_frozen: true}}
    efficientdet: {switches: {partly_frozen: true}}
    minefire-nano: {width: 1}
    yolo11n: {width: 1}
    yolo26n: {width: 1}
  seeds: [0]

retraining:                  # For `minefire serve`
  cron: 0 2 * * *            # null: only on request
  timezone: UTC
  retries: 3                 # For faults that may pass, such as a server that does not answer
  retry_seconds: 30

workers:
  spread: false              # true: train on Prefect's work pools (docs/deployment.md)
  gpu_models: []             # The models that go to the GPU pool

fleet:
  nodes: {}                  # A name for each node, and the address of its status page
