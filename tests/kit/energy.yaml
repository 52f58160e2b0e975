# For cuda_trainer, which prints the sum of the squares of 0 to 99.
pipeline:
  - from_tensor_slices: {state: {iota: [50, 2], dtype: complex128}}
  - shuffle: 50
  - batch: 8
strategy: {replicas: 3}
