"""Every model file that a built-in matcher uses. Light to import."""

from dataclasses import dataclass

_ZOO = (  # the address at which GitHub serves a repository's Git LFS files
    "https://media.githubusercontent.com/media/opencv/opencv_zoo/"
    "966be4cb6eefc2a4f586ed0581bf4bbaa2533070/models"
)
_MEDIAPIPE = "https://storage.googleapis.com/mediapipe-assets"


@dataclass(frozen=True)
class ModelFile:
    name: str  # its maker's, under which it is looked for in IDSIEVE_MODELS
    url: str  # a file that ends in .bz2 is unpacked
    sha256: str  # of the unpacked file
    use: str = ""
    maker: str = ""
    licence: str = ""
    package: str | None = None  # its maker's Python package, if it comes in that one's `models`
    extra: str | None = None  # the optional library without which it is of no use


YUNET = ModelFile(
    "face_detection_yunet_2023mar_int8bq.onnx",
    f"{_ZOO}/face_detection_yunet/face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    "finds faces",
    "OpenCV Zoo",
    "MIT",
)
SFACE = ModelFile(
    "face_recognition_sface_2021dec_int8bq.onnx",
    f"{_ZOO}/face_recognition_sface/face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    "tells faces apart",
    "OpenCV Zoo",
    "Apache-2.0",
)
LEADER = ModelFile(
    "LEADER.weights.h5",
    "https://pypi.org/project/pyfing/0.7.3/",
    "0cbf12af936482d10ba54b23f40a9b192ab767df2f81bc96c5954585735fefe6",
    "finds minutiae",
    "Raffaele Cappelli",
    "MIT",
    package="pyfing",
)
PALM_DETECTOR = ModelFile(
    "palm_detection_full.tflite",
    f"{_MEDIAPIPE}/palm_detection_full.tflite?generation=1662745358034050",
    "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54",
    "finds whole hands",
    "Google",
    "Apache-2.0",
)
HAND_LANDMARKS = ModelFile(
    "hand_landmark_full.tflite",
    f"{_MEDIAPIPE}/hand_landmark_full.tflite?generation=1661875760968579",
    "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
    "finds a hand's joints",
    "Google",
    "Apache-2.0",
)
DLIB_LANDMARKS = ModelFile(
    "shape_predictor_5_face_landmarks.dat",
    "https://dlib.net/files/shape_predictor_5_face_landmarks.dat.bz2",
    "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
    "aligns faces for dlib-face",
    "Davis King",
    "CC0-1.0",
    extra="dlib",
)
DLIB_RESNET = ModelFile(
    "dlib_face_recognition_resnet_model_v1.dat",
    "https://dlib.net/files/dlib_face_recognition_resnet_model_v1.dat.bz2",
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
    "tells faces apart for dlib-face",
    "Davis King",
    "CC0-1.0",
    extra="dlib",
)

MODELS = (YUNET, SFACE, LEADER, PALM_DETECTOR, HAND_LANDMARKS, DLIB_LANDMARKS, DLIB_RESNET)
