// Products of row-major float matrices: by cuBLAS on a GPU, and by plain loops
// on the host.

#ifndef MIRRORFEED_EXAMPLES_CLASSIFIER_MATRICES_H_
#define MIRRORFEED_EXAMPLES_CLASSIFIER_MATRICES_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>

#include "mirrorfeed/mirrorfeed.h"

#ifdef __CUDACC__
#include <cublas_v2.h>
#endif

struct Matrix {
  Matrix Transposed() const { return {values, columns, rows, !is_transposed}; }
  int stride() const { return std::max(is_transposed ? rows : columns, 1); }
  float At(int row, int column) const {
    return values[is_transposed ? column * rows + row : row * columns + column];
  }

  const float* values;
  int rows;
  int columns;
  bool is_transposed = false;
};

class Multiplier {
 public:
  enum class Into : uint8_t { kReplace, kAdd };

  // With the replica's device current, as within Run.
  absl::Status Multiply([[maybe_unused]] const mirrorfeed::Replica& replica,
                        const Matrix& a, const Matrix& b, Into into,
                        float* out) {
#ifdef __CUDACC__
    if (replica.device() >= 0) return OnGpu(replica, a, b, into, out);
#endif
    if (into == Into::kReplace) std::fill_n(out, a.rows * b.columns, 0);
    for (int row = 0; row < a.rows; ++row, out += b.columns) {
      for (int k = 0; k < a.columns; ++k) {
        const float factor = a.At(row, k);
        for (int column = 0; column < b.columns; ++column)
          out[column] += factor * b.At(k, column);
      }
    }
    return absl::OkStatus();
  }

#ifdef __CUDACC__
 private:
  static absl::Status Check(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS
               ? absl::OkStatus()
               : absl::InternalError(cublasGetStatusString(status));
  }

  absl::Status OnGpu(const mirrorfeed::Replica& replica, const Matrix& a,
                     const Matrix& b, Into into, float* out) {
    // A replica may have no rows. Run reports it if this fails.
    if (a.columns == 0 && into == Into::kReplace)
      cudaMemsetAsync(out, 0, sizeof(float) * a.rows * b.columns,
                      replica.stream());
    if (a.rows == 0 || a.columns == 0) return absl::OkStatus();
    std::shared_ptr<cublasContext>& handle = handles_[replica.index()];
    if (handle == nullptr) {
      cublasHandle_t made = nullptr;
      MF_RETURN_IF_ERROR(Check(cublasCreate(&made)));
      handle.reset(made, cublasDestroy);
      MF_RETURN_IF_ERROR(Check(cublasSetStream(made, replica.stream())));
    }
    const auto op = [](const Matrix& matrix) {
      return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const float one = 1;
    const float kept = into == Into::kAdd ? 1 : 0;
    // cuBLAS is column-major, so to it the product is that of b and a.
    return Check(cublasSgemm(handle.get(), op(b), op(a), b.columns, a.rows,
                             a.columns, &one, b.values, b.stride(), a.values,
                             a.stride(), &kept, out, b.columns));
  }

  std::map<int, std::shared_ptr<cublasContext>> handles_;  // By replica.
#endif
};

#endif  // MIRRORFEED_EXAMPLES_CLASSIFIER_MATRICES_H_
