"""What the transforms compute, as functions. Each gives the kind of image that it is given."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.vision.transforms.functional.colors import *
from oarlock.paddle.vision.transforms.functional.conversion import *
from oarlock.paddle.vision.transforms.functional.framing import *
from oarlock.paddle.vision.transforms.functional.warps import *
from oarlock.paddle.vision.transforms.images import is_array, is_pillow, is_tensor

# Paddle's manual uses these in its example of a custom transform.
_is_pil_image, _is_numpy_image, _is_tensor_image = is_pillow, is_array, is_tensor

__getattr__ = module_getattr(__name__)
