"""X-CLIP base/32 (Ni et al., 2022), which was trained on the actions of Kinetics-400."""

from __future__ import annotations

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vidspan.models.extractors.encoder import Published
from vidspan.models.extractors.large import LargeEncoder


class XClipBase(LargeEncoder):
    """The video embedding of eight frames."""

    picture_pixels, side_multiple = 224 * 224, 32
    published = Published(
        "microsoft/xclip-base-patch32",
        "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
        "abf286e8cdd0612761c3e42d3a55eca998382dfa67a04a0f3fdcdfa4f150cdbb",
        "MIT",
    )
    settings: ClassVar[dict[str, Any]] = {
        "hidden_size": 768,
        "intermediate_size": 3072,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "mit_hidden_size": 512,
        "mit_intermediate_size": 2048,
        "mit_num_hidden_layers": 1,
        "mit_num_attention_heads": 8,
    }

    def __init__(self) -> None:
        super().__init__()
        library, settings = self.library("x_clip"), self.settings
        across_frames = {
            key[4:]: value for key, value in settings.items() if key.startswith("mit_")
        }
        fixed = {"image_size": 224, "patch_size": 32, "num_frames": 8}
        frames, video = (
            library.XCLIPVisionConfig(**each, **fixed, attn_implementation="sdpa")
            for each in (settings, across_frames)
        )
        self.num_features = video.hidden_size
        self.vision_model = library.XCLIPVisionModel(frames)
        self.visual_projection = nn.Linear(frames.hidden_size, video.hidden_size, bias=False)
        self.mit = library.XCLIPMultiframeIntegrationTransformer(video)
        nn.init.zeros_(self.mit.position_embedding)
        # No file holds this buffer, so it must be real even where the rest is built without values.
        embeddings = self.vision_model.embeddings
        embeddings.position_ids = torch.arange(embeddings.num_positions, device="cpu")[None]

    def look(self, clip: Tensor) -> Tensor:
        images = self.whole_patches(clip.transpose(1, 2).flatten(0, 1))
        frames = self.vision_model(images, interpolate_pos_encoding=True).pooler_output
        frames = self.visual_projection(frames).unflatten(0, (-1, self.run_frames))
        return self.mit(frames).pooler_output[:, :, None]
