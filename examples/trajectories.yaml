# Learning a simulation: 8 noisy steps of its state, and the 2 that follow. The array
# is [trajectories, steps, points, 3]. sample_data.py writes some in $DATA.
pipeline:
  - from_tensor_slices:
      input: {windows: {hdf5: "${DATA}/runs_*.h5", key: state}, axis: 1, length: 10}
  # Windows overlap, so all those of one trajectory go to one part.
  - split: {parts: {train: 9, validation: 1}, take: train, by: input}
  - block_shuffle: {seed: 7}
  # From `mirrorfeed stats --axis -1`, with the maps left out.
  - map: {fn: normalize, mean: [10, -5, 0], std: [2, 1, 0.5]}
  - map: {fn: copy, into: target}
  - map: {fn: slice, field: input, stop: 8}
  - map: {fn: slice, field: target, start: 8}
  - map: {fn: add_noise, field: input, std: 0.01, seed: 7}
  - batch: 32
