// Arrays on the page's GPU. Operations are queued and return at once; an error shows where a result is awaited.
import instantiate, { type Runtime } from "./runtime.js";

const elementsOf = {
  f32: Float32Array,
  i8: Int8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
  boolean: Uint8Array,
  f16: Float32Array,
  bf16: Float32Array,
  f8_e4m3: Float32Array,
  f8_e5m2: Float32Array,
};

export type DType = keyof typeof elementsOf;
export type Elements =
  | Float32Array
  | Int8Array
  | Uint8Array
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array;
export type Shape = readonly number[];
export type Axes = number | readonly number[];
export type Term = GpuArray | number;

/** Dense and row-major. Floats of any dtype come as a Float32Array, and booleans as a Uint8Array. */
export interface Tensor {
  dtype: DType;
  shape: number[];
  data: Elements;
}

/** Those of the webgpu plugin. */
export interface Settings {
  power?: "high" | "low";
  limits?: "adapter" | "default";
  f16?: "on" | "off";
  subgroups?: "on" | "off";
}

export class GpuError extends Error {
  override readonly name = "GpuError";

  constructor(
    readonly kind: "usage" | "unavailable" | "memory" | "fault" | "driver",
    message: string,
  ) {
    super(message);
  }
}

/** One instance of the compiled library. It has one stack, so its calls take turns. */
class Session {
  readonly #runtime: Runtime;
  #last: Promise<unknown> = Promise.resolve();
  #arrays = 0;
  isOpen = true;
  /** The arrays made in each open scope. */
  readonly scopes: GpuArray[][] = [];
  readonly unreachable = new FinalizationRegistry<number>((array) => this.release(array));

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  newNumber(): number {
    return ++this.#arrays;
  }

  /** It fails if what it `needs` has. The answer's `data` are the bytes that it points to. */
  call<Answer>(request: object, needs: Promise<unknown>[] = [], bytes = new Uint8Array()): Promise<Answer> {
    if (!this.isOpen) throw new GpuError("usage", "the device was disposed");
    // JSON has no infinity, NaN or -0.
    const text = JSON.stringify(request, (_, value) =>
      typeof value === "number" && (!Number.isFinite(value) || Object.is(value, -0))
        ? { number: value === 0 ? "-0" : String(value) }
        : value,
    );
    const answer = this.#last.then(() => Promise.all(needs)).then(() => this.#send(text, bytes));
    this.#last = answer.catch(() => {});
    return answer;
  }

  release(array: number): void {
    if (this.isOpen) this.call({ call: "dispose", array });
  }

  async #send(text: string, bytes: Uint8Array) {
    const runtime = this.#runtime;
    const request = runtime.stringToNewUTF8(text);
    const address = bytes.length < 2 ** 31 ? runtime._malloc(bytes.length + 1) : 0;
    try {
      if (address === 0) throw new GpuError("memory", `the page has no room for ${bytes.length} bytes`);
      runtime.HEAPU8.set(bytes, address);
      const answer = JSON.parse(runtime.UTF8ToString(await runtime._giz_call(request, address, bytes.length)));
      if ("error" in answer) throw new GpuError(answer.kind, answer.error);
      if ("address" in answer) answer.data = runtime.HEAPU8.buffer.slice(answer.address, answer.address + answer.bytes);
      return answer;
    } finally {
      runtime._free(request);
      runtime._free(address);
    }
  }
}

/** Opens the browser's adapter. It rejects with the reason if there is none. */
export async function open(settings: Settings = {}): Promise<Gpu> {
  if (!("Suspending" in WebAssembly)) {
    throw new GpuError("unavailable", "this browser lacks WebAssembly's promise integration (JSPI). Use a newer one.");
  }
  const session = new Session(await instantiate());
  const { name } = await session.call<{ name: string }>({ call: "open", settings });
  return new Gpu(session, name);
}

export class Gpu {
  readonly #session: Session;
  /** The adapter's. */
  readonly name: string;

  /** @internal */
  constructor(session: Session, name: string) {
    this.#session = session;
    this.name = name;
  }

  /** A copy, in the dtype of the typed array. Plain numbers are f32. */
  upload(data: Elements | readonly number[], shape: Shape = [data.length]): GpuArray {
    const isPlain = Array.isArray(data) && data.every((element) => typeof element === "number");
    const elements = isPlain ? Float32Array.from(data) : (data as Elements);
    const dtype = Object.entries(elementsOf).find(([, type]) => elements instanceof type)?.[0];
    if (dtype === undefined) {
      throw new GpuError("usage", "upload takes a flat list of numbers, a Float32Array or a typed array of integers");
    }
    const bytes = new Uint8Array(elements.buffer, elements.byteOffset, elements.byteLength).slice();
    return new GpuArray(this.#session, { call: "upload", dtype, shape }, [], bytes);
  }

  /** Disposes the arrays that `work` makes, but for the one or the list that it returns. It may not await. */
  scope<Result extends GpuArray | readonly GpuArray[] | undefined>(work: () => Result): Result {
    const { scopes } = this.#session;
    const made: GpuArray[] = [];
    let kept = new Set<unknown>();
    scopes.push(made);
    try {
      const result = work();
      kept = new Set([result].flat());
      return result;
    } finally {
      scopes.pop();
      for (const array of made) kept.has(array) ? scopes.at(-1)?.push(array) : array.dispose();
    }
  }

  /** Waits for all the work so far. */
  async sync(): Promise<void> {
    await this.#session.call({ call: "sync" });
  }

  /** Frees the device with all of its arrays, after the downloads that were asked for. */
  async dispose(): Promise<void> {
    if (!this.#session.isOpen) return;
    const closed = this.#session.call({ call: "close" });
    this.#session.isOpen = false;
    await closed;
  }
}

/** Its operations are those of the C++ Array. Nothing is promoted: mixed dtypes are a usage error. */
export class GpuArray {
  readonly #session: Session;
  readonly #number: number;
  readonly #made: Promise<unknown>;
  #isDisposed = false;

  /** @internal */
  constructor(session: Session, request: object, needs: Promise<unknown>[], bytes?: Uint8Array<ArrayBuffer>) {
    this.#session = session;
    this.#number = session.newNumber();
    this.#made = session.call({ ...request, array: this.#number }, needs, bytes);
    session.scopes.at(-1)?.push(this);
    session.unreachable.register(this, this.#number, this);
  }

  /** It rejects with the error of any operation that led to this array. */
  async download(): Promise<Tensor> {
    const request = { call: "download", ...this.#reference(this.#session) };
    const answer = await this.#session.call<{ dtype: DType; shape: number[]; data: ArrayBuffer }>(request, [
      this.#made,
    ]);
    return { dtype: answer.dtype, shape: answer.shape, data: new elementsOf[answer.dtype](answer.data) };
  }

  /** Frees it after the work that uses it. Otherwise that waits for the garbage collector. */
  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    this.#session.unreachable.unregister(this);
    this.#session.release(this.#number);
  }

  // Elementwise, with NumPy's broadcasting.
  add(other: Term): GpuArray {
    return this.#apply("add", other);
  }
  sub(other: Term): GpuArray {
    return this.#apply("sub", other);
  }
  mul(other: Term): GpuArray {
    return this.#apply("mul", other);
  }
  div(other: Term): GpuArray {
    return this.#apply("div", other);
  }
  pow(other: Term): GpuArray {
    return this.#apply("pow", other);
  }
  maximum(other: Term): GpuArray {
    return this.#apply("maximum", other);
  }
  minimum(other: Term): GpuArray {
    return this.#apply("minimum", other);
  }
  equal(other: Term): GpuArray {
    return this.#apply("equal", other);
  }
  notEqual(other: Term): GpuArray {
    return this.#apply("notEqual", other);
  }
  less(other: Term): GpuArray {
    return this.#apply("less", other);
  }
  lessEqual(other: Term): GpuArray {
    return this.#apply("lessEqual", other);
  }
  greater(other: Term): GpuArray {
    return this.#apply("greater", other);
  }
  greaterEqual(other: Term): GpuArray {
    return this.#apply("greaterEqual", other);
  }
  logicalAnd(other: Term): GpuArray {
    return this.#apply("logicalAnd", other);
  }
  logicalOr(other: Term): GpuArray {
    return this.#apply("logicalOr", other);
  }
  relu(): GpuArray {
    return this.#apply("relu");
  }
  neg(): GpuArray {
    return this.#apply("neg");
  }
  abs(): GpuArray {
    return this.#apply("abs");
  }
  sign(): GpuArray {
    return this.#apply("sign");
  }
  floor(): GpuArray {
    return this.#apply("floor");
  }
  ceil(): GpuArray {
    return this.#apply("ceil");
  }
  trunc(): GpuArray {
    return this.#apply("trunc");
  }
  round(): GpuArray {
    return this.#apply("round");
  }
  logicalNot(): GpuArray {
    return this.#apply("logicalNot");
  }
  exp(): GpuArray {
    return this.#apply("exp");
  }
  expm1(): GpuArray {
    return this.#apply("expm1");
  }
  log(): GpuArray {
    return this.#apply("log");
  }
  log1p(): GpuArray {
    return this.#apply("log1p");
  }
  log2(): GpuArray {
    return this.#apply("log2");
  }
  sqrt(): GpuArray {
    return this.#apply("sqrt");
  }
  rsqrt(): GpuArray {
    return this.#apply("rsqrt");
  }
  erf(): GpuArray {
    return this.#apply("erf");
  }
  sigmoid(): GpuArray {
    return this.#apply("sigmoid");
  }
  silu(): GpuArray {
    return this.#apply("silu");
  }
  gelu(): GpuArray {
    return this.#apply("gelu");
  }
  sin(): GpuArray {
    return this.#apply("sin");
  }
  cos(): GpuArray {
    return this.#apply("cos");
  }
  tanh(): GpuArray {
    return this.#apply("tanh");
  }
  /** This array is the condition. */
  where(then: Term, otherwise: Term): GpuArray {
    return this.#apply("where", then, otherwise);
  }
  cast(dtype: DType): GpuArray {
    return this.#apply("cast", dtype);
  }

  // Reductions, over all axes unless some are given. With `keep` those stay, with size 1.
  sum(axes?: Axes, keep = false): GpuArray {
    return this.#apply("sum", axes, keep);
  }
  prod(axes?: Axes, keep = false): GpuArray {
    return this.#apply("prod", axes, keep);
  }
  mean(axes?: Axes, keep = false): GpuArray {
    return this.#apply("mean", axes, keep);
  }
  max(axes?: Axes, keep = false): GpuArray {
    return this.#apply("max", axes, keep);
  }
  min(axes?: Axes, keep = false): GpuArray {
    return this.#apply("min", axes, keep);
  }
  all(axes?: Axes, keep = false): GpuArray {
    return this.#apply("all", axes, keep);
  }
  any(axes?: Axes, keep = false): GpuArray {
    return this.#apply("any", axes, keep);
  }
  argmax(axis?: number, keep = false): GpuArray {
    return this.#apply("argmax", axis, keep);
  }
  argmin(axis?: number, keep = false): GpuArray {
    return this.#apply("argmin", axis, keep);
  }

  // Along an axis.
  cumsum(axis?: number): GpuArray {
    return this.#apply("cumsum", axis);
  }
  sort(axis = -1): GpuArray {
    return this.#apply("sort", axis);
  }
  argsort(axis = -1): GpuArray {
    return this.#apply("argsort", axis);
  }
  softmax(axis = -1): GpuArray {
    return this.#apply("softmax", axis);
  }
  logSoftmax(axis = -1): GpuArray {
    return this.#apply("logSoftmax", axis);
  }
  layerNorm(weight?: GpuArray, bias?: GpuArray, eps = 1e-5): GpuArray {
    return this.#apply("layerNorm", weight, bias, eps);
  }
  rmsNorm(weight?: GpuArray, eps = 1e-5): GpuArray {
    return this.#apply("rmsNorm", weight, eps);
  }
  takeAlong(indices: GpuArray, axis: number): GpuArray {
    return this.#apply("takeAlong", indices, axis);
  }
  concat(other: GpuArray, axis = 0): GpuArray {
    return this.#apply("concat", other, axis);
  }
  matmul(other: GpuArray): GpuArray {
    return this.#apply("matmul", other);
  }

  // Views.
  /** One size may be -1, for whatever is left. */
  reshape(shape: Shape): GpuArray {
    return this.#apply("reshape", shape);
  }
  broadcastTo(shape: Shape): GpuArray {
    return this.#apply("broadcastTo", shape);
  }
  /** No order reverses the axes. */
  transpose(order: readonly number[] = []): GpuArray {
    return this.#apply("transpose", order);
  }
  /** Axes that the bounds leave out are whole. */
  slice(begin: readonly number[], end: readonly number[] = []): GpuArray {
    return this.#apply("slice", begin, end);
  }
  contiguous(): GpuArray {
    return this.#apply("contiguous");
  }

  #reference(session: Session) {
    if (this.#isDisposed) throw new GpuError("usage", "the array was disposed");
    if (session !== this.#session) throw new GpuError("usage", "the arrays are on different devices");
    return { array: this.#number };
  }

  #apply(call: string, ...others: unknown[]): GpuArray {
    const given = [this, ...others];
    const needs = given.filter((each) => each instanceof GpuArray).map((array) => array.#made);
    const written = given.map((each) => (each instanceof GpuArray ? each.#reference(this.#session) : each));
    return new GpuArray(this.#session, { call, arguments: written }, needs);
  }
}
