"""How the benchmarks print."""


def show(name, value, unit="", at_most=None, at_least=None):
    target = ""
    if at_most is not None:
        target = f"at most {at_most}: {'met' if value <= at_most else 'MISSED'}"
    elif at_least is not None:
        target = f"at least {at_least}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{name:<58} {value:9.2f} {unit:<4} {target}".rstrip(), flush=True)
