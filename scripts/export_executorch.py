#!/usr/bin/env python3
"""Export ExecuTorch programs with the runtime's own results, for check_executorch.py.

    export_executorch.py OUT small                      the cases of tests/data/executorch
    export_executorch.py OUT resnet18 --photos FOLDER   timm's trained ResNet-18 in int8, with its float ONNX twin
    export_executorch.py OUT mobilenet --photos FOLDER  a random MobileNetV2: float and int8, delegated and portable

It needs the packages of executorch-requirements.txt. Install a CPU build of PyTorch first, such as conda-forge's
pytorch-cpu, or pip will fetch one with CUDA.
"""

import argparse
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import executorch.kernels.quantized  # noqa: F401 (it registers the portable kernels for codes)
import numpy as np
import timm
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.devtools.backend_debug import get_delegation_info
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.backend.test.op_partitioner_demo import AddMulPartitionerDemo
from executorch.runtime import Runtime
from PIL import Image
from torch import nn
from torch.nn import functional
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class Residual(nn.Module):
    """The operators of ResNet-18 and MobileNetV2."""

    def __init__(self) -> None:
        super().__init__()
        norm = nn.BatchNorm2d(8)
        norm.running_mean.normal_()
        norm.running_var.uniform_(0.5, 2)
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 1, 1), norm, nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, 1, 1, groups=8), nn.ReLU6())
        self.head = nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.stem(x)
        return self.head(x + self.block(x))


class Assorted(nn.Module):
    """Operators that both kinds of kernel have, with uneven windows."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, 1, 1), nn.Hardswish())
        self.grouped = nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2, bias=False)
        self.doubling = nn.Conv2d(4, 8, 3, 1, 1, groups=4)
        self.transposed = nn.ConvTranspose2d(4, 4, 3, 2, 1, 1, groups=2)
        self.prelu = nn.PReLU(4)
        self.line = nn.Conv1d(3, 2, 3, 2, 1)
        self.matrix = nn.Linear(8, 3, bias=False)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        y = self.stem(x)
        z = torch.sigmoid(y.mean((2, 3), keepdim=True)) * y
        return (
            self.grouped(functional.relu(z)),
            functional.max_pool2d(self.doubling(y), 3, 2, 1, ceil_mode=True),
            self.transposed(z),
            functional.avg_pool2d(torch.cat([functional.leaky_relu(z, 0.2), y - z], 1), 2, 2, count_include_pad=False),
            functional.interpolate(y, size=(5, 11), mode="bilinear"),
            functional.pad(torch.tanh(y), (1, 0, 0, 2))[:, 1:3],
            functional.gelu(y) / (y.abs() + 1).sqrt(),
            torch.bmm(y[0], z[0]).permute(0, 2, 1).reshape(4, -1),
            self.prelu(y).clamp(-0.1, 0.5),
            functional.softmax(self.matrix(x), -1),
            self.line(x.flatten(2)),
        )


class OnlyPortable(nn.Module):
    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (
            functional.log_softmax(x, 1),
            x.sum(2).unsqueeze(1).expand(-1, 2, -1, -1),
            functional.interpolate(x, scale_factor=2.0),
            torch.add(x, x.exp(), alpha=2).squeeze(0),
            functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            functional.max_pool2d(x, 2, return_indices=True)[1],
            functional.interpolate(x, size=(5, 11), mode="bilinear", align_corners=True),
            x.to(torch.int32).float(),
        )


class OnlyXnnpack(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        positive = x.abs() + 0.5
        five = torch.cat([x.ceil(), x.floor(), x.sin(), x.cos(), positive.log()], 1)
        four = torch.cat([positive.rsqrt(), -x, x**2, x.exp()], 1)
        return torch.cat([five, four, torch.maximum(x, positive / 2) - 2 * torch.minimum(x, positive / 2)], 1)


class OnCodes(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 3, 1, 1), nn.Conv2d(3, 4, 1)
        self.transposed = nn.ConvTranspose2d(4, 4, 2, 2)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        y, z = self.first(x), self.second(x)
        return y + z, y * z, y - z, functional.adaptive_avg_pool2d(y, 1), self.transposed(z), torch.cat([y, z], 1)


class Alternating(nn.Module):
    """ExecuTorch's demonstration back end takes the sums and the products."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.mm(x, x) + x
        z = torch.mm(y, torch.sigmoid(y).view(2, 8).view(4, 4))
        return torch.tanh(z) - (z + y)


class Accumulating(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(1, 3, 8, 8))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.total.add_(x)
        return self.total * 2


class Branching(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cond(x.sum() > 0, lambda y: y.exp(), lambda y: y.tanh(), (x,))


def quantized(network: nn.Module, samples: list[torch.Tensor], **choices: Any) -> Any:
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**{"is_per_channel": True} | choices))
    observed = prepare_pt2e(torch.export.export(network, (samples[0],)).module(), quantizer)
    for sample in samples:
        observed(sample)
    return convert_pt2e(observed)


def save(case: Path, network: Any, x: torch.Tensor, delegated: bool, shapes: Any = None, **config: Any) -> None:
    """With weights in a .ptd file, the results are those of the same program with its weights inside."""

    def lowered() -> Any:
        exported = torch.export.export(network, (x,), dynamic_shapes=shapes)
        return to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()] if delegated else None)

    case.mkdir(parents=True, exist_ok=True)
    is_apart = config.pop("external_constants", False)
    edge = lowered()
    partitions = get_delegation_info(edge.exported_program().graph_module).num_delegated_subgraphs
    (case / "model.pte").write_bytes(edge.to_executorch(ExecutorchBackendConfig(**config)).buffer)
    np.save(case / "input_0.npy", x.contiguous().numpy())
    for position, output in enumerate(
        Runtime.get().load_program(case / "model.pte").load_method("forward").execute((x,))
    ):
        np.save(case / f"output_{position}.npy", output.contiguous().numpy())
    facts = {"oracle": f"executorch {version('executorch')}", "partitions": partitions}
    (case / "case.json").write_text(json.dumps(facts) + "\n")
    if is_apart:
        program = lowered().to_executorch(ExecutorchBackendConfig(external_constants=True))
        (case / "model.pte").write_bytes(program.buffer)
        program.write_tensor_data_to_file(str(case))


def save_twin(case: Path, network: nn.Module, x: torch.Tensor) -> None:
    torch.onnx.export(network, (x,), case / "twin.onnx", dynamo=False)


def save_unknown_backend(case: Path) -> None:
    exported = torch.export.export(Alternating(), (torch.randn(4, 4),))
    edge = to_edge_transform_and_lower(exported, partitioner=[AddMulPartitionerDemo()], constant_methods={"classes": 5})
    case.mkdir(parents=True, exist_ok=True)
    (case / "model.pte").write_bytes(edge.to_executorch().buffer)


def export_small(out: Path) -> None:
    x = torch.randn(1, 3, 8, 8)
    residual, assorted = Residual().eval(), Assorted().eval()
    codes = quantized(residual, [x])
    save(out / "residual-xnnpack-int8", codes, x, True)
    save_twin(out / "residual-xnnpack-int8", residual, x)
    save(out / "residual-portable-int8", codes, x, False)
    save(out / "residual-fused-int8", codes, x, False, do_quant_fusion_and_const_prop=True)
    save(out / "weights-apart", residual, x, False, external_constants=True)
    batch = ({0: torch.export.Dim("batch", min=1, max=4)},)
    save(out / "dynamic-batch", residual, torch.randn(2, 3, 8, 8), False, batch)
    save(out / "assorted-portable", assorted, x, False)
    save(out / "assorted-xnnpack", assorted, x, True)
    save(out / "only-portable", OnlyPortable(), x, False)
    save(out / "only-xnnpack", OnlyXnnpack(), x, True)
    save(out / "codes", quantized(OnCodes().eval(), [x], is_per_channel=False), x, True)
    save(out / "dynamic-int8", quantized(nn.Sequential(nn.Linear(8, 4)), [x], is_dynamic=True), x, True)
    blocks = nn.Sequential(nn.Linear(64, 8))
    quantize_(blocks, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32)))
    save(out / "blockwise-int4", blocks, torch.randn(1, 3, 64), True)
    interleaved = x.to(memory_format=torch.channels_last)
    save(out / "channels-last-xnnpack", nn.Sequential(nn.Conv2d(3, 4, 3)), interleaved, True)
    save_unknown_backend(out / "other-backend")
    convolution = nn.Sequential(nn.Conv2d(3, 4, 3)).to(memory_format=torch.channels_last)
    save(out / "channels-last-portable", convolution, interleaved, False)
    save(out / "buffer", Accumulating(), torch.randn(1, 3, 8, 8), False)
    (out / "branching.pte").write_bytes(
        to_edge_transform_and_lower(torch.export.export(Branching(), (x,))).to_executorch().buffer
    )


def read_photos(folder: Path, side: int, count: int = 9) -> list[torch.Tensor]:
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".jpg", ".jpeg"))
    if len(paths) < count:
        raise SystemExit(f"{folder} has {len(paths)} JPEG files, expected at least {count}")
    photos = []
    for path in paths[:: len(paths) // count][:count]:
        pixels = np.asarray(Image.open(path).convert("RGB").resize((side, side))) / 255
        normalized = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        photos.append(torch.tensor(normalized.transpose(2, 0, 1)[None], dtype=torch.float32).contiguous())
    return photos


def export_resnet(out: Path, photos: Path) -> None:
    x, *samples = read_photos(photos, 224)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    save(out / "resnet18-xnnpack-int8", quantized(network, samples), x, True)
    save_twin(out / "resnet18-xnnpack-int8", network, x)


def export_mobilenet(out: Path, photos: Path) -> None:
    x, *samples = read_photos(photos, 96)
    network = timm.create_model("mobilenetv2_100", num_classes=100)
    # One batch then sets the statistics outright.
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    network.train()(torch.cat(samples))
    for precision, form in {"float": network.eval(), "int8": quantized(network, samples)}.items():
        for kernels in ("xnnpack", "portable"):
            save(case := out / f"mobilenet-{kernels}-{precision}", form, x, kernels == "xnnpack")
            save_twin(case, network, x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("cases", choices=["small", "resnet18", "mobilenet"])
    parser.add_argument("--photos", type=Path)
    args = parser.parse_args()
    if args.cases != "small" and not args.photos:
        parser.error(f"{args.cases} needs --photos")
    torch.manual_seed(0)
    with torch.no_grad():
        if args.cases == "small":
            export_small(args.out)
        else:
            (export_resnet if args.cases == "resnet18" else export_mobilenet)(args.out, args.photos)


if __name__ == "__main__":
    main()
