"""Markdown tables, a row at a time."""


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names):
    row(*names)
    row(*["---"] * len(names))


def against(ratio, target):
    """The cells of a ratio and of its target."""
    return f"{ratio:.1f}", f"{target}" + " MISSED" * (ratio < target)


def named(model):
    return f"{model['kind']} {'×'.join(map(str, model.get('shape') or [model['n']]))}"
