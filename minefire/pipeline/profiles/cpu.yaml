# Real data on two cores in about 20 minutes, most of them for the model that suits a CPU.
demo: {images: 0}
candidates:
  minefire-nano:
    minutes: 11
  ppl-yolo-fc:
    width: 0.25
    image_size: 160
    switches: {pgi: false}
    minutes: 2
    batch_size: 16
    optimizer: muon
    learning_rate: 0.005
    momentum: 0.9
    weight_decay: 0.02
    schedule: linear
    augmentation: {mosaic: 0.25, mixup: 0, rotate_degrees: 0}
  capan:
    width: 0.25
    image_size: 256
    switches: {partly_frozen: true}
    backbone_rate: 0.3
    minutes: 2
    batch_size: 16
    optimizer: muon
    learning_rate: 0.005
    momentum: 0.9
    weight_decay: 0.02
    schedule: linear
    augmentation: {mosaic: 0.25, mixup: 0, rotate_degrees: 0}

gate: {min_map50: 0.2}
registry: {name: minefire}
