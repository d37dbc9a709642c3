"""A short training run that can be saved and resumed, on whichever `paddle` it is handed."""

import os

import numpy as np
from training_snippets import Training


def _parts(paddle, kind):
    nn, lr = paddle.nn, paddle.optimizer.lr
    layers = nn.Linear(3, 8, bias_attr=False), nn.BatchNorm1D(8), nn.Tanh(), nn.Linear(8, 1)
    model = Training(paddle).fixed(nn.Sequential(*layers))
    schedule = lr.LinearWarmup(lr.CosineAnnealingDecay(0.05, 12), 3, 0.01, 0.05)
    settings = {"weight_decay": 0.05, "grad_clip": nn.ClipGradByGlobalNorm(1.0)}
    optimizer = getattr(paddle.optimizer, kind)(schedule, parameters=model.parameters(), **settings)
    return model, optimizer, schedule


def losses(paddle, kind, steps, resume_from=None, save_to=None):
    """The loss at each of `steps`, whose numbers seed their batches."""
    curve = []
    with paddle.utils.unique_name.guard():
        model, optimizer, schedule = _parts(paddle, kind)
        files = {"run.pdparams": model, "run.pdopt": optimizer}
        for name, part in files.items() if resume_from else ():
            part.set_state_dict(paddle.load(os.path.join(resume_from, name)))
        for step in steps:
            x = paddle.to_tensor(np.random.default_rng(step).normal(size=(16, 3)), "float32")
            loss = (model(x) - x.sum(1, keepdim=True).sin()).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
            curve.append(loss.item())
    for name, part in files.items() if save_to else ():
        paddle.save(part.state_dict(), os.path.join(save_to, name))
    return curve
