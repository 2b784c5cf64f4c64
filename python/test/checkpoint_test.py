"""Small random models in their published formats, against transformers on their values."""

import json
import re
import tempfile
from pathlib import Path

import cohort_torch as ct
import formats
import torch
import transformers
from safetensors.torch import load_file, save_file
from support import OperatorTest

SIZES = {
    "vocab_size": 64,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_experts_per_tok": 2,
    "initializer_range": 128**-0.5,
    "tie_word_embeddings": False,
    "pad_token_id": 0,
}
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
MXFP4 = {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn", "lm_head"]}


def deepseek_v3():
    heads = dict.fromkeys(("qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"), 32)
    return transformers.DeepseekV3Config(
        **SIZES,
        **heads,
        moe_intermediate_size=128,
        n_routed_experts=4,
        n_group=2,
        topk_group=2,
        first_k_dense_replace=0,
        q_lora_rank=128,
        kv_lora_rank=96,
    )


def qwen3(inner=128):
    return transformers.Qwen3MoeConfig(**SIZES, moe_intermediate_size=inner, num_experts=4)


def mixtral():
    return transformers.MixtralConfig(**SIZES, num_local_experts=4)


def gpt_oss():
    return transformers.GptOssConfig(**SIZES, num_local_experts=4, head_dim=64)


def llama4():
    sizes = {**SIZES, "num_experts_per_tok": 1, "intermediate_size_mlp": 128}
    return transformers.Llama4TextConfig(**sizes, num_local_experts=4, head_dim=64)


def as_block_fp8(name, tensor):
    if not re.search(r"(_proj|_proj_with_mqa|\.w[123])\.weight$", name):
        return {name: tensor}, tensor
    (codes, scales), values = formats.fp8(*tensor.shape)
    return {name: codes, f"{name}_scale_inv": scales}, values


def as_mxfp4(name, tensor):
    if not re.search(r"experts\.\w+_proj$", name):
        return {name: tensor}, tensor
    (codes, scales), values = formats.mx(*tensor.mT.shape)
    return {f"{name}_blocks": codes.unflatten(2, (-1, 16)), f"{name}_scales": scales}, values.mT


def write(folder, tensors):
    packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    save_file(packed, folder / "model.safetensors", {"format": "pt"})


class CheckpointTest(OperatorTest):
    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, config, quantize=None, settings=None, eps=2**-8):
        stored, plain = self.folder(), self.folder()
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        for name, parameter in model.named_parameters():
            if "experts" in name and "bias" in name:
                parameter.data.normal_(std=0.3)
        for folder in (stored, plain):
            model.save_pretrained(folder)
        tensors = load_file(stored / "model.safetensors")
        if quantize:
            both = {name: quantize(name, tensor) for name, tensor in tensors.items()}
            tensors = {key: part for parts, _ in both.values() for key, part in parts.items()}
            write(stored, tensors)
            write(plain, {name: values.float() for name, (_, values) in both.items()})
            file = stored / "config.json"
            file.write_text(
                json.dumps({**json.loads(file.read_text()), "quantization_config": settings})
            )

        ours = ct.from_pretrained(stored, dtype=torch.bfloat16, device_map=ct.DEVICE_TYPE)
        theirs = transformers.AutoModelForCausalLM.from_pretrained(
            plain, dtype=torch.float32, experts_implementation="eager"
        )
        tokens = torch.randint(1, 64, (2, 12))
        with torch.no_grad():
            logits, exact = ours(tokens.to(ct.DEVICE_TYPE)).logits.cpu(), theirs(tokens).logits
        # Rounding may tip a near tie in the router, and so change a token altogether.
        errors = (logits - exact).norm(dim=-1) / exact.norm(dim=-1)
        self.assertLess(errors.quantile(0.75), 4 * eps)
        layers = ct.swap_report(ours).layers
        self.assertTrue(any(re.search(r"(experts|feed_forward)$", each.name) for each in layers))
        self.assertEqual({str(each) for each in layers}, {"1 on cohort"})

        again = self.folder()
        ours.save_pretrained(again)
        saved = load_file(again / "model.safetensors")
        self.assertEqual(sorted(saved), sorted(tensors))
        narrow = [name for name in tensors if tensors[name].itemsize == 1 or "scale" in name]
        self.assert_same(*([each[name].flatten() for name in narrow] for each in (saved, tensors)))
        return ours

    def test_bf16(self):
        for config in (deepseek_v3(), qwen3(), mixtral(), gpt_oss(), llama4()):
            with self.subTest(config.model_type):
                self.check(config)

    def test_block_fp8(self):
        # With 96 rows, the gates end inside a block, and the values start one of their own.
        for config in (deepseek_v3(), qwen3(), qwen3(96), mixtral()):
            with self.subTest(config.model_type):
                eps = 2**-5 if ct.fp8_dtype() == torch.float8_e4m3fn else 2**-8
                model = self.check(config, as_block_fp8, FP8, eps)
                self.assertEqual(model.model.layers[0].mlp.experts.down_proj.dtype.itemsize, 1)

    def test_mxfp4_generates_and_passes_gradients(self):
        model = self.check(gpt_oss(), as_mxfp4, MXFP4)
        self.assertIn("model.layers.0.mlp.experts.gate_up_proj_blocks", model.state_dict())
        tokens = torch.ones(1, 3, dtype=torch.long, device=ct.DEVICE_TYPE)
        self.assertEqual(model.generate(tokens, min_new_tokens=2, max_new_tokens=2).shape, (1, 5))
        model(tokens, labels=tokens).loss.backward()
        self.assertGreater(model.model.layers[0].mlp.router.weight.grad.abs().max(), 0)
