"""Names what a picture shows, with microsoft/resnet-50.

It needs: pip install huggingface_hub pillow
"""

import argparse
import json
from pathlib import Path

import numpy as np

import gizgpu

relu = gizgpu.fuse(gizgpu.relu)
add_and_relu = gizgpu.fuse(lambda x, shortcut: gizgpu.relu(x + shortcut))


class ResNet:
    """Of bottleneck blocks. Each convolution takes in its batch norm, its activation and its shortcut."""

    def __init__(self, folder, dtype=gizgpu.float32):
        self.config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.dtype, self.convolutions = dtype, {}
        stored = gizgpu.SafeTensors(folder).load()
        for name, weight in stored.items():
            if name.endswith(".convolution.weight"):
                layer = name.removesuffix(".convolution.weight")
                gain, shift, mean, variance = (stored[f"{layer}.normalization.{part}"]
                                               for part in ("weight", "bias", "running_mean", "running_var"))
                scale = gain * gizgpu.rsqrt(variance + 1e-5)
                channels_last = gizgpu.moveaxis(weight, 1, -1) * scale[:, None, None, None]
                self.convolutions[layer] = channels_last.cast(dtype), (shift - mean * scale).cast(dtype)
        self.classifier = stored["classifier.1.weight"], stored["classifier.1.bias"]

    def conv(self, x, layer, **options):
        weight, bias = self.convolutions[layer]
        return gizgpu.conv(x, weight, bias, padding=weight.shape[1] // 2, **options)

    def __call__(self, pixels):
        """The logits of [N, height, width, 3]."""
        x = self.conv(pixels.cast(self.dtype), "resnet.embedder.embedder", stride=2, then=relu)
        x = gizgpu.max_pool(x, 3, stride=2, padding=1)
        for stage, depth in enumerate(self.config["depths"]):
            for number in range(depth):
                block = f"resnet.encoder.stages.{stage}.layers.{number}"
                stride = 2 if stage > 0 and number == 0 else 1
                shortcut = self.conv(x, f"{block}.shortcut", stride=stride) if number == 0 else x
                x = self.conv(x, f"{block}.layer.0", then=relu)
                x = self.conv(x, f"{block}.layer.1", stride=stride, then=relu)
                x = self.conv(x, f"{block}.layer.2", then=add_and_relu, with_=[shortcut])
        return gizgpu.linear(x.mean((1, 2)), *self.classifier, dtype=gizgpu.float32)


def read_pixels(file, folder):
    """The middle of the picture, scaled as the model was trained."""
    from PIL import Image, ImageOps

    settings = json.loads((folder / "preprocessor_config.json").read_text(encoding="utf-8"))
    picture, size = ImageOps.exif_transpose(Image.open(file)).convert("RGB"), settings["size"]
    if picture.height > 100 * picture.width or picture.width > 100 * picture.height:
        raise ValueError(f"{file} is over 100 times as long as it is wide")
    short_side = int(size / settings["crop_pct"])
    width, height = (short_side * side // min(picture.size) for side in picture.size)
    left, top = (width - size) // 2, (height - size) // 2
    picture = picture.resize((width, height), settings["resample"]).crop((left, top, left + size, top + size))
    return gizgpu.asarray((np.asarray(picture) / 255 - settings["image_mean"]) / settings["image_std"], gizgpu.float32)


def main():
    from huggingface_hub import snapshot_download

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path)
    picture = parser.parse_args().picture
    folder = Path(snapshot_download("microsoft/resnet-50", allow_patterns=["*.json", "model.safetensors"]))
    try:
        pixels = read_pixels(picture, folder)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    model = ResNet(folder)
    chances, labels = model(pixels[None])[0].softmax().top_k(3)
    for chance, label in zip(chances.tolist(), labels.tolist()):
        print(f"{chance:6.1%}  {model.config['id2label'][str(label)]}")


if __name__ == "__main__":
    main()
