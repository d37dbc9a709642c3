"""Image classifiers, one file for each family. Their `state_dict` keys are Paddle's."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.vision.models.alexnet import *
from oarlock.paddle.vision.models.densenet import *
from oarlock.paddle.vision.models.googlenet import *
from oarlock.paddle.vision.models.inceptionv3 import *
from oarlock.paddle.vision.models.lenet import *
from oarlock.paddle.vision.models.mobilenetv1 import *
from oarlock.paddle.vision.models.mobilenetv2 import *
from oarlock.paddle.vision.models.mobilenetv3 import *
from oarlock.paddle.vision.models.resnet import *
from oarlock.paddle.vision.models.shufflenetv2 import *
from oarlock.paddle.vision.models.squeezenet import *
from oarlock.paddle.vision.models.vgg import *

__getattr__ = module_getattr(__name__)
