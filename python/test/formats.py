"""Random quantized weights with their values, made without cohort."""

import torch
from cohort_torch import DEVICE_TYPE

FP4_VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.float64)
FP4_VALUES = torch.cat([FP4_VALUES, -FP4_VALUES])


def spread(scales, rows, columns, shape):
    wide = scales.double().repeat_interleave(rows, -2).repeat_interleave(columns, -1)
    return wide[..., : shape[-2], : shape[-1]]


def packed(nibbles):
    return (nibbles[..., ::2] + 16 * nibbles[..., 1::2]).to(torch.uint8)


def scales_for(shape, rows, columns):
    """About 1 / sqrt(depth), and different for every group."""
    counts = -(-shape[-2] // rows), -(-shape[-1] // columns)
    return (0.5 + torch.rand(*shape[:-2], *counts)) * shape[-1] ** -0.5


def on_device(tensors, values):
    return tuple(each.to(DEVICE_TYPE) for each in tensors), values


def fp8(*shape, dtype=torch.float8_e4m3fn, group=(128, 128)):
    codes, scales = torch.randn(shape).to(dtype), scales_for(shape, *group)
    return on_device((codes, scales), codes.double() * spread(scales, *group, shape))


def int8(*shape):
    codes = torch.randint(-127, 128, shape, dtype=torch.int8)
    scales = scales_for(shape, 1, shape[-1]) / 64
    return on_device((codes, scales), codes * scales.double())


def mx(*shape, dtype=torch.uint8):
    """MXFP4 in bytes, as gpt-oss has it, or MXFP8."""
    exponents = (scales_for(shape, 1, 32) / 2).log2().round()
    powers = spread(exponents.exp2(), 1, 32, shape)
    if dtype == torch.uint8:
        nibbles = torch.randint(16, shape)
        codes, values = packed(nibbles), FP4_VALUES[nibbles]
    else:
        codes = torch.randn(shape).to(dtype)
        values = codes.double()
    return on_device((codes, (exponents + 127).to(torch.uint8)), values * powers)


def int4(*shape, dtype=torch.bfloat16, group=32, has_zeros=True):
    nibbles, scales = torch.randint(16, shape), (scales_for(shape, 1, group) / 4).to(dtype)
    zeros = torch.randint(6, 10, scales.shape) if has_zeros else torch.full(scales.shape, 8)
    values = (nibbles - spread(zeros, 1, group, shape)) * spread(scales, 1, group, shape)
    return on_device((packed(nibbles), scales, zeros.to(torch.uint8))[: 2 + has_zeros], values)
