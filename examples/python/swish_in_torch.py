"""A kernel of one's own, with its gradient, in a PyTorch model that is compiled and trained."""

import torch

import gizgpu
import gizgpu.torch
from gizgpu import lang

elementwise = gizgpu.kernel(blocks=lambda n, threads: (n + threads - 1) // threads)


@elementwise
def swish_forward(k, y: lang.Output, x: lang.Input, beta: float, n):
    i = k.global_index()
    with k.when(i < n):
        y[i] = x[i] * lang.sigmoid(beta * x[i])


@elementwise
def swish_backward(k, dx: lang.Output, dy: lang.Input, x: lang.Input, beta: float, n):
    i = k.global_index()
    with k.when(i < n):
        gate = lang.sigmoid(beta * x[i])
        dx[i] = dy[i] * gate * (1 + beta * x[i] * (1 - gate))


swish_gradient = gizgpu.torch.kernel_op(
    "example::swish_gradient", swish_backward, {"dx": lambda x: torch.empty_like(x), "n": lambda x: x.numel()}
)
swish = gizgpu.torch.kernel_op(
    "example::swish",
    swish_forward,
    {"y": lambda x: torch.empty_like(x), "n": lambda x: x.numel()},
    backward=lambda dy, x, beta: swish_gradient(dy, x, beta),
)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = torch.nn.Linear(1, 64), torch.nn.Linear(64, 1)

    def forward(self, x):
        return self.down(swish(self.up(x), 1.5))


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    model = torch.compile(Model().to(device), fullgraph=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    x = torch.linspace(-3, 3, 256, device=device)[:, None]
    for step in range(201):
        optimizer.zero_grad()
        loss = (model(x) - x.sin()).square().mean()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.5f}")
