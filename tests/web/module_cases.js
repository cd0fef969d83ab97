// What module.py runs in the browser. A case fails by throwing.
import { GpuArray, GpuError, open } from "../../web/gizgpu.js";

/** @param {GpuArray} array */
async function expectNear(array, want, shape = [want.length]) {
  const got = await array.download();
  const isNear = (number, at) => Object.is(number, want[at]) || Math.abs(number - want[at]) < 1e-5;
  if (`${got.shape}` !== `${shape}` || ![...got.data].map(Number).every(isNear)) {
    throw new Error(`got [${got.shape}] ${got.data}, but wanted [${shape}] ${want}`);
  }
}

async function expectError(kind, words, work) {
  try {
    await work();
  } catch (error) {
    if (error instanceof GpuError && error.kind === kind && error.message.includes(words)) return;
    throw error;
  }
  throw new Error(`no error says "${words}"`);
}

export async function chains() {
  const gpu = await open();
  const data = new Float32Array([9, 1, 2, 3, 4, 5, 6]);
  const x = gpu.upload(data.subarray(1), [2, 3]);
  data.fill(0);
  await Promise.all([
    expectNear(x.matmul(x.transpose()).add(1), [15, 33, 33, 78], [2, 2]),
    expectNear(x.sum(1, true), [6, 15], [2, 1]),
    expectNear(x.minimum(Infinity).maximum(2.5).sum([0, 1]), [23], []),
    expectNear(gpu.upload([]).add(1), []),
  ]);
  await gpu.dispose();
}

export async function everyOperation() {
  const gpu = await open();
  const numbers = [0.25, 1.5, 4];
  const [x, other] = [gpu.upload(numbers), gpu.upload([2, 1.5, 3])];
  const [some, more] = [x.greater(2), x.greater(1)];
  const sigmoid = (n) => 1 / (1 + Math.exp(-n));
  const erf = [0.27632639, 0.96610515, 0.99999998];
  const total = Math.log(numbers.reduce((sum, n) => sum + Math.exp(n), 0));
  /** @type {Record<string, [GpuArray, number[], number[]?]>} */
  const cases = {
    add: [x.add(other), [2.25, 3, 7]],
    sub: [x.sub(other), [-1.75, 0, 1]],
    mul: [x.mul(other), [0.5, 2.25, 12]],
    div: [x.div(other), [0.125, 1, 4 / 3]],
    pow: [x.pow(2), [0.0625, 2.25, 16]],
    maximum: [x.maximum(other), [2, 1.5, 4]],
    minimum: [x.minimum(other), [0.25, 1.5, 3]],
    equal: [x.equal(other), [0, 1, 0]],
    notEqual: [x.notEqual(other), [1, 0, 1]],
    less: [x.less(other), [1, 0, 0]],
    lessEqual: [x.lessEqual(other), [1, 1, 0]],
    greater: [x.greater(other), [0, 0, 1]],
    greaterEqual: [x.greaterEqual(other), [0, 1, 1]],
    logicalAnd: [some.logicalAnd(more), [0, 0, 1]],
    logicalOr: [some.logicalOr(more), [0, 1, 1]],
    logicalNot: [some.logicalNot(), [1, 1, 0]],
    relu: [x.sub(1).relu(), [0, 0.5, 3]],
    neg: [x.neg(), [-0.25, -1.5, -4]],
    rsqrt: [x.rsqrt(), numbers.map((n) => n ** -0.5)],
    erf: [x.erf(), erf],
    sigmoid: [x.sigmoid(), numbers.map(sigmoid)],
    silu: [x.silu(), numbers.map((n) => n * sigmoid(n))],
    gelu: [x.mul(Math.SQRT2).gelu(), numbers.map((n, at) => (n * (1 + erf[at])) / Math.SQRT2)],
    where: [some.where(x, -1), [-1, -1, 4]],
    cast: [x.cast("i32"), [0, 1, 4]],
    sum: [x.sum(), [5.75], []],
    prod: [x.prod(), [1.5], []],
    mean: [x.mean(0), [5.75 / 3], []],
    max: [x.max(-1, true), [4]],
    min: [x.min(), [0.25], []],
    all: [some.all(), [0], []],
    any: [some.any(), [1], []],
    argmax: [other.argmax(), [2], []],
    argmin: [other.argmin(0, true), [1]],
    cumsum: [x.cumsum(), [0.25, 1.75, 5.75]],
    sort: [other.sort(), [1.5, 2, 3]],
    argsort: [other.argsort(), [1, 0, 2]],
    softmax: [x.softmax(), numbers.map((n) => Math.exp(n - total))],
    logSoftmax: [x.logSoftmax(), numbers.map((n) => n - total)],
    layerNorm: [x.slice([1]).layerNorm(undefined, other.slice([1]), 0), [0.5, 4]],
    rmsNorm: [gpu.upload([2, -2, 2]).rmsNorm(other, 0), [2, -1.5, 3]],
    takeAlong: [x.takeAlong(gpu.upload(new Int32Array([2, 0])), 0), [4, 0.25]],
    concat: [x.concat(other), [...numbers, 2, 1.5, 3]],
    matmul: [x.matmul(other), [14.75], []],
    reshape: [x.reshape([-1, 1]), numbers, [3, 1]],
    broadcastTo: [x.broadcastTo([2, 3]), [...numbers, ...numbers], [2, 3]],
    transpose: [x.reshape([1, 3]).transpose([1, 0]), numbers, [3, 1]],
    slice: [x.slice([1], [2]), [1.5]],
    contiguous: [x.contiguous(), numbers],
  };
  for (const name of "abs sign floor ceil trunc round exp expm1 log log1p log2 sqrt sin cos tanh".split(" ")) {
    cases[name] = [x[name](), numbers.map((n) => Math[name](n))];
  }
  for (const name of Object.getOwnPropertyNames(GpuArray.prototype)) {
    if (["constructor", "download", "dispose"].includes(name)) continue;
    if (!(name in cases)) throw new Error(`${name} has no case`);
    await expectNear(...cases[name]).catch((error) => Promise.reject(new Error(`${name}: ${error.message}`)));
  }
  await gpu.dispose();
}

export async function dtypes() {
  const gpu = await open({ limits: "default", subgroups: "off" });
  const givens = [Int8Array, Uint8Array, Int16Array, Uint16Array, Int32Array, Uint32Array].map(
    (type) => new type([1, 2, 3]),
  );
  for (const given of [...givens, new BigInt64Array([1n, 2n, 2n ** 60n]), new BigUint64Array([1n, 2n, 2n ** 63n])]) {
    const { data } = await gpu.upload(given).add(1).sub(1).download();
    if (data.constructor !== given.constructor || `${data}` !== `${given}`)
      throw new Error(`${given} came back as ${data}`);
  }
  await expectNear(gpu.upload([1 + 2 ** -9, NaN]).cast("bf16"), [1, NaN]);
  await gpu.dispose();
}

export async function errors() {
  const [gpu, second] = await Promise.all([open(), open()]);
  const x = gpu.upload([1, 2, 3]);
  await expectError("usage", "matmul", () =>
    x
      .matmul(x.slice([1]))
      .add(1)
      .download(),
  );
  await expectError("usage", "bytes", () => gpu.upload([1, 2, 3], [2, 2]).download());
  await expectError("usage", "whole number", () => x.reshape([1.5]).download());
  await expectError("memory", "", () => x.broadcastTo([2 ** 31, 3]).download());
  await expectError("usage", "different devices", () => x.add(second.upload([1])));
  // @ts-expect-error
  await expectError("usage", "no dtype", () => x.cast("float").download());
  // @ts-expect-error
  await expectError("usage", "a number is needed", () => x.add("1").download());
  // @ts-expect-error
  await expectError("usage", "flat list", () => gpu.upload([[1], [2]]));
  // @ts-expect-error
  await expectError("usage", "Float32Array", () => gpu.upload(new Float64Array(1)));
  // @ts-expect-error
  await expectError("unavailable", "low or high", () => open({ power: "most" }));
  await expectNear(x, [1, 2, 3]);
  await Promise.all([gpu.dispose(), second.dispose()]);
}

export async function disposal() {
  const gpu = await open();
  const x = gpu.upload([1, 2]);
  let inner = x;
  const y = gpu.scope(() => {
    inner = x.add(1);
    return gpu.scope(() => inner.mul(2));
  });
  x.dispose();
  x.dispose();
  await expectError("usage", "array was disposed", () => inner.download());
  await expectError("usage", "array was disposed", () => y.add(x));
  await gpu.sync();
  await Promise.all([expectNear(y, [4, 6]), gpu.dispose()]);
  await expectError("usage", "device was disposed", () => y.download());
  y.dispose();
}

export async function lostDevice() {
  const adapters = Object.getPrototypeOf(await navigator.gpu?.requestAdapter({}));
  const { requestDevice } = adapters;
  let device = { destroy() {} };
  adapters.requestDevice = async function (descriptor) {
    device = await requestDevice.call(this, descriptor);
    return device;
  };
  const gpu = await open();
  adapters.requestDevice = requestDevice;
  const x = gpu.upload([1, 2]).add(1);
  await expectNear(x, [2, 3]);
  device.destroy();
  await expectError("driver", "lost", () => x.download());
  await expectError("driver", "lost", () => x.add(1).download());
  await gpu.dispose();
  await expectNear((await open()).upload([1]).add(1), [2]);
}

export function noAdapter() {
  return expectError("unavailable", "The browser gives no adapter", open);
}
