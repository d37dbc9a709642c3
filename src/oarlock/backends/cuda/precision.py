"""Whether float32 products may round their factors to TF32's 10 bits, and so use tensor cores."""

import os

CUBLAS, CUDNN = "FLAGS_cublas_allow_tf32", "FLAGS_cudnn_allow_tf32"

allows_tf32 = {
    flag: os.environ.get(flag, str(default)).lower() in ("1", "true")
    for flag, default in {CUBLAS: False, CUDNN: True}.items()
}
"""By flag. cuBLAS reads its own at each call, and cuDNN when it plans a convolution."""
