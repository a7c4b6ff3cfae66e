"""sites.py HIP MODULE: launches through ctypes. Each launch has a grid of its own, and prints that
with the stack that Python's traceback gives."""
import asyncio
import ctypes
import json
import sys
import threading
import traceback

hip = ctypes.CDLL(sys.argv[1])
module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
assert hip.hipModuleLoad(ctypes.byref(module), sys.argv[2].encode()) == 0
assert hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"work") == 0
pointer = ctypes.c_void_p()
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(pointer))
stacks = []


def arguments():
    stacks.append([[frame.filename, frame.lineno, frame.name] for frame in traceback.extract_stack()[:-1]])
    return kernel, len(stacks), 1, 1, 1, 1, 1, 0, None, parameters, None


launch = hip.hipModuleLaunchKernel


class Layer:
    def __init__(self):
        launch(*arguments())

    def __call__(self, depth):
        return self(depth - 1) if depth else launch(*arguments())


def größe():
    yield launch(*arguments())
    yield [launch(*arguments()) for _ in range(2)]


def 起動(number):
    return launch(*arguments())


async def later():
    await asyncio.sleep(0)
    launch(*arguments())


def through_c():
    """libc calls back into Python, so native frames lie between two of Python's."""
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: 起動(0))
    ctypes.CDLL(None).bsearch(None, (ctypes.c_int * 1)(), 1, 4, compare)


launch(*arguments())
# The interpreter specialises code that has run often.
for _ in range(100):
    Layer()(3)
list(größe())
list(map(起動, range(2)))
asyncio.run(later())
through_c()
thread = threading.Thread(target=Layer)
thread.start()
thread.join()
# Each of these is freed, and the next gets its address.
for number in range(20):
    exec(compile("\n" * (200 * number) + "launch(*arguments())", f"made{number % 2}.py", "exec"))  # noqa: S102
assert hip.hipDeviceSynchronize() == 0
print(json.dumps(stacks))
