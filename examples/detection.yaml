# Object detection: float32 [16, 3, 640, 640], with the boxes that are left in each crop and
# their labels, as values and offsets. Boxes are [left, top, width, height], as COCO's are.
# sample_images.py writes some in $DATA.
x-annotations: &annotations {boxes: [boxes], box_format: xywh, box_labels: [labels]}
pipeline:
  - jsonl:
      files: ${DATA}/shapes/boxes.jsonl
      columns:
        image: string
        boxes: {dtype: float32, shape: [-1, 4]}
        labels: {dtype: int64, shape: [-1]}
  - global_shuffle: {seed: 7}
  - map: {fn: read_file, field: image, folder: "${DATA}/shapes"}
  - map: {fn: decode_image}
  - map: {fn: random_resized_crop, size: 640, scale: [0.3, 1], seed: 1, <<: *annotations}
  - map: {fn: random_flip, seed: 2, <<: *annotations}
  - map: {fn: color_jitter, brightness: 0.4, saturation: 0.7, hue: 0.015, seed: 3}
  - map: {fn: normalize, field: image, scale: 255, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - map: {fn: transpose, field: image, perm: [2, 0, 1]}
  - ragged_batch: {batch_size: 16, drop_remainder: true} # So a worker decodes only its own images.
