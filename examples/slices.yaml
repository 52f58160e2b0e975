# 819 MB of trajectories, shuffled as tf.data would, for four replicas.
pipeline:
  - from_tensor_slices:
      state: {iota: [2560000, 10, 2], dtype: complex128} # Or {npy: PATH}.
  - shuffle: {buffer_size: 2560000, seed: 7}
  - batch: 4096
strategy:
  replicas: 4
