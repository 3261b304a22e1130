# For a GPU. The catalogue's recipes are the papers' own, so nothing is changed.
demo: {images: 0}
candidates:
  minefire-nano: {}
  ppl-yolo-fc: {}
  capan: {}
gate: {min_map50: 0.2}
registry: {name: minefire}
run_studies: [ablation, comparison]
studies:
  recipe: {}
  models: {}
