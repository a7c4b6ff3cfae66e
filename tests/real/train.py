"""Trains a two-layer network with tinygrad for six steps, the later ones replayed by its JIT."""
from tinygrad import Context, Device, Tensor, TinyJit, nn

layers = [nn.Linear(64, 128), Tensor.relu, nn.Linear(128, 10)]
optimizer = nn.optim.SGD(nn.state.get_parameters(layers), lr=0.01)


@TinyJit
def step(inputs, wanted):
    optimizer.zero_grad()
    loss = (inputs.sequential(layers) - wanted).square().mean().backward()
    return loss.realize(*optimizer.schedule_step())


with Context(TRAINING=1):
    for _ in range(6):
        step(Tensor.empty(32, 64).realize(), Tensor.empty(32, 10).realize())
Device[Device.DEFAULT].synchronize()
print("training done")
