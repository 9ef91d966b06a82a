"""A small transformer that predicts the next byte of a text."""

import torch
from torch import nn

CONTEXT, WIDTH, LAYERS, HEADS = 32, 64, 2, 4


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.letters = nn.Embedding(256, WIDTH)
        self.places = nn.Parameter(0.1 * torch.randn(CONTEXT, WIDTH))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True, norm_first=True)
            for _ in range(LAYERS)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256))

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        """The loss on rows of CONTEXT + 1 bytes."""
        state = self.letters(windows[:, :-1]) + self.places
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        for layer in self.layers:
            state = layer(state, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(state).flatten(0, 1), windows[:, 1:].flatten())
