// The calls of webgpu.h that the plugin makes, on the page's navigator.gpu. Emscripten links this as a library.
// An object is a number, and a structure that C passes by value comes as its address.

/** @typedef {Record<string, string | number>} Layout */
/** @typedef {Record<string, any>} Fields */

/**
 * Emscripten copies this function's text into the program, so it may name nothing else of this file.
 * @returns {Record<string, (...words: number[]) => unknown>} Those of 64 bits are in truth bigints.
 */
function makeWebGpu() {
  const success = 1;
  const failure = 3;
  const featureNames = new Map([
    [0xb, "shader-f16"],
    [0x12, "subgroups"],
  ]);

  // Structures, as wgpu_abi.hpp declares them. A number stands for so many words that nobody reads.
  const [word, long, text] = ["word", "long", "text"];
  const named = { next: word, label: text };
  const callback = { next: word, mode: word, function: word, first: word, second: word };
  const list = { ...named, count: word, items: word };
  const layouts = {
    adapterOptions: { before: 2, power: word },
    adapterInfo: { before: 5, name: word, nameBytes: word, between: 3, type: word, ids: 2, least: word, most: word },
    limits: {
      before: 12,
      maxStorageBuffersPerShaderStage: word,
      forOtherBindings: 2,
      maxUniformBufferBindingSize: long,
      maxStorageBufferBindingSize: long,
      minUniformBufferOffsetAlignment: word,
      forVertices: 2,
      maxBufferSize: long,
      forDrawing: 5,
      maxComputeWorkgroupStorageSize: word,
      maxComputeInvocationsPerWorkgroup: word,
      maxComputeWorkgroupSizeX: word,
      forOtherAxes: 2,
      maxComputeWorkgroupsPerDimension: word,
    },
    device: { ...list, limits: word, queue: 3, onLoss: 5, next2: word, onError: word, first: word },
    buffer: { ...named, usage: long, size: long },
    source: { chain: 2, code: text },
    layoutEntry: { next: word, binding: word, visibility: long, before: 3, type: word, dynamic: word, least: long },
    groupEntry: { next: word, binding: word, buffer: word, offset: long, size: long },
    group: { ...named, layout: word, count: word, items: word },
    pipeline: { ...named, layout: word, next2: word, module: word, entryPoint: text },
  };
  const [layoutEntryBytes, groupEntryBytes, lossCallbackAt] = [112, 40, 36];

  /** @type {(address: number, layout: Layout) => Iterable<{name: string, kind: string, at: number}>} */
  function* fieldsOf(address, layout) {
    let at = address;
    for (const [name, kind] of Object.entries(layout)) {
      if (kind === long) at += (at - address) % 8;
      if (typeof kind === "string") yield { name, kind, at };
      at += typeof kind === "number" ? 4 * kind : kind === word ? 4 : 8;
    }
  }

  /** @type {(address: number, layout: Layout) => Fields} */
  function read(address, layout) {
    /** @type {Fields} */
    const fields = {};
    for (const { name, kind, at } of fieldsOf(address, layout)) {
      const [low, high] = HEAPU32.subarray(at / 4);
      fields[name] = kind === word ? low : kind === long ? low + high * 2 ** 32 : UTF8ToString(low, high);
    }
    return fields;
  }

  /** @type {(address: number, layout: Layout, fields: Fields) => number} */
  function write(address, layout, fields) {
    for (const { name, kind, at } of fieldsOf(address, layout)) {
      HEAPU32.set(kind === long ? [fields[name], fields[name] / 2 ** 32] : [fields[name]], at / 4);
    }
    return success;
  }

  /** @type {(address: number, count: number) => number[]} */
  const wordsAt = (address, count) => [...HEAPU32.subarray(address / 4, address / 4 + count)];
  /** @type {(holder: Fields, layout: Layout, bytes: number) => Fields[]} */
  const itemsOf = (holder, layout, bytes) =>
    Array.from({ length: holder.count }, (_, at) => read(holder.items + at * bytes, layout));

  const objects = new Map();
  let lastNumber = 0;
  const objectOf = (/** @type {number} */ number) => objects.get(number);
  const release = (/** @type {number} */ number) => void objects.delete(number);

  /** @type {(object: object) => number} */
  function keep(object) {
    do lastNumber = (lastNumber % (2 ** 31 - 1)) + 1;
    while (objects.has(lastNumber));
    objects.set(lastNumber, object);
    return lastNumber;
  }

  /**
   * Every callback ends with a message and the caller's two pointers.
   * @param {Fields} info
   * @param {number[]} leading
   */
  function callBack(info, leading, message = "") {
    const data = stringToNewUTF8(message);
    const view = _malloc(8);
    HEAPU32.set([data, lengthBytesUTF8(message)], view / 4);
    wasmTable.get(info.function)(...leading, view, info.first, info.second);
    _free(view);
    _free(data);
  }

  const futures = new Map();
  let lastFuture = 0;

  /**
   * `work` gives what the callback gets after its status, and a message. If it throws, that is `blank`.
   * @type {(address: number, blank: number[], work: () => Promise<[number[], string?] | undefined>) => bigint}
   */
  function future(address, blank, work) {
    const info = read(address, callback);
    const number = ++lastFuture;
    const answered = work().then(
      ([values, message] = [[], ""]) => callBack(info, [success, ...values], message),
      (error) => callBack(info, [failure, ...blank], error.message),
    );
    futures.set(
      number,
      answered.finally(() => futures.delete(number)),
    );
    return BigInt(number);
  }

  /** @param {object} options */
  async function requestAdapter(options) {
    if (!globalThis.isSecureContext) throw new Error("WebGPU is only for pages from HTTPS or from localhost.");
    if (!navigator.gpu) throw new Error("This browser has no WebGPU.");
    const adapter = await navigator.gpu.requestAdapter(options);
    if (!adapter) throw new Error("The browser gives no adapter.");
    return adapter;
  }

  const adapterOptions = new WeakMap();
  /** The copies of buffers that are mapped. */
  const mapped = new Map();
  let lastYield = 0;

  return {
    wgpuCreateInstance: () => keep({}),

    /** Callbacks run only between the page's tasks. */
    async wgpuInstanceProcessEvents() {
      if (performance.now() - lastYield < 1) return;
      const { port1, port2 } = new MessageChannel();
      await new Promise((resolve) => {
        port1.onmessage = resolve;
        port2.postMessage(null);
      });
      port1.close();
      lastYield = performance.now();
    },

    async wgpuInstanceWaitAny(_instance, _count, wait) {
      await futures.get(read(wait, { future: long }).future);
      return success;
    },

    wgpuInstanceRequestAdapter(_instance, address, answer) {
      const isLow = read(address, layouts.adapterOptions).power === 1;
      const options = { powerPreference: isLow ? "low-power" : "high-performance" };
      return future(answer, [0], async () => {
        const adapter = await requestAdapter(options);
        adapterOptions.set(adapter, options);
        return [[keep(adapter)]];
      });
    },

    wgpuAdapterGetInfo(adapter, address) {
      const { info } = objectOf(adapter);
      const name = info.description || `${info.vendor} ${info.architecture}`.trim() || "the browser's adapter";
      const [cpu, unknown] = [3, 4];
      return write(address, layouts.adapterInfo, {
        name: stringToNewUTF8(name),
        nameBytes: lengthBytesUTF8(name),
        type: info.isFallbackAdapter ? cpu : unknown,
        least: info.subgroupMinSize ?? 0,
        most: info.subgroupMaxSize ?? 0,
      });
    },

    wgpuAdapterInfoFreeMembers: (address) => _free(read(address, layouts.adapterInfo).name),
    wgpuAdapterGetLimits: (adapter, address) => write(address, layouts.limits, objectOf(adapter).limits),
    wgpuAdapterHasFeature: (adapter, feature) => objectOf(adapter).features.has(featureNames.get(feature)),

    wgpuAdapterRequestDevice(adapter, address, answer) {
      const wanted = read(address, layouts.device);
      const onLoss = read(address + lossCallbackAt, callback);
      const descriptor = {
        requiredFeatures: wordsAt(wanted.items, wanted.count).map((feature) => featureNames.get(feature)),
        requiredLimits: wanted.limits ? read(wanted.limits, layouts.limits) : {},
      };
      return future(answer, [0], async () => {
        // An adapter gives only one device.
        const fresh = await requestAdapter(adapterOptions.get(objectOf(adapter)));
        const device = await fresh.requestDevice(descriptor);
        const number = keep(device);
        /** @type {(info: Fields, message: string) => unknown} */
        const report = (info, message) => objectOf(number) === device && callBack(info, [0, 0], message);
        device.lost.then((/** @type {Error} */ { message }) => report(onLoss, message));
        device.onuncapturederror = (/** @type {ErrorEvent} */ { error }) =>
          report({ ...wanted, function: wanted.onError }, error.message);
        return [[number]];
      });
    },

    wgpuDeviceRelease(device) {
      objectOf(device).destroy();
      release(device);
    },

    wgpuDeviceGetLimits: (device, address) => write(address, layouts.limits, objectOf(device).limits),
    wgpuDeviceHasFeature: (device, feature) => objectOf(device).features.has(featureNames.get(feature)),
    wgpuDeviceGetQueue: (device) => keep(objectOf(device).queue),
    wgpuDevicePushErrorScope: (device, filter) =>
      objectOf(device).pushErrorScope(filter === 1 ? "validation" : "out-of-memory"),

    wgpuDevicePopErrorScope: (device, answer) =>
      future(answer, [0], async () => {
        const error = await objectOf(device).popErrorScope();
        return [[!error ? 1 : error instanceof GPUOutOfMemoryError ? 3 : 2], error?.message];
      }),

    wgpuDeviceCreateBuffer(device, address) {
      const { usage, size } = read(address, layouts.buffer);
      return keep(objectOf(device).createBuffer({ usage, size }));
    },

    /** The plugin holds each until its work is submitted, so its memory need not wait for the garbage collector. */
    wgpuBufferRelease(buffer) {
      objectOf(buffer).destroy();
      release(buffer);
    },

    wgpuBufferGetSize: (buffer) => BigInt(objectOf(buffer).size),

    wgpuBufferMapAsync: (buffer, mode, offset, bytes, answer) =>
      future(answer, [], async () => await objectOf(buffer).mapAsync(Number(mode), offset, bytes)),

    wgpuBufferGetConstMappedRange(buffer, offset, bytes) {
      const copy = objectOf(buffer).mapState === "mapped" ? _malloc(bytes) : 0;
      if (copy) HEAPU8.set(new Uint8Array(objectOf(buffer).getMappedRange(offset, bytes)), copy);
      mapped.set(buffer, copy);
      return copy;
    },

    wgpuBufferUnmap(buffer) {
      _free(mapped.get(buffer));
      mapped.delete(buffer);
      objectOf(buffer).unmap();
    },

    wgpuDeviceCreateShaderModule: (device, address) =>
      keep(objectOf(device).createShaderModule(read(read(address, named).next, layouts.source))),

    wgpuDeviceCreateBindGroupLayout(device, address) {
      /** @type {Record<number, string>} */
      const types = { 2: "uniform", 3: "storage", 4: "read-only-storage" };
      const entries = itemsOf(read(address, list), layouts.layoutEntry, layoutEntryBytes).map((entry) => ({
        binding: entry.binding,
        visibility: entry.visibility,
        buffer: { type: types[entry.type], hasDynamicOffset: entry.dynamic !== 0, minBindingSize: entry.least },
      }));
      return keep(objectOf(device).createBindGroupLayout({ entries }));
    },

    wgpuDeviceCreatePipelineLayout(device, address) {
      const { items, count } = read(address, list);
      return keep(objectOf(device).createPipelineLayout({ bindGroupLayouts: wordsAt(items, count).map(objectOf) }));
    },

    wgpuDeviceCreateComputePipeline(device, address) {
      const { layout, module, entryPoint } = read(address, layouts.pipeline);
      const compute = { module: objectOf(module), entryPoint };
      return keep(objectOf(device).createComputePipeline({ layout: objectOf(layout), compute }));
    },

    wgpuDeviceCreateBindGroup(device, address) {
      const group = read(address, layouts.group);
      const entries = itemsOf(group, layouts.groupEntry, groupEntryBytes).map(({ binding, buffer, offset, size }) => ({
        binding,
        resource: { buffer: objectOf(buffer), offset, size },
      }));
      return keep(objectOf(device).createBindGroup({ layout: objectOf(group.layout), entries }));
    },

    wgpuDeviceCreateCommandEncoder: (device) => keep(objectOf(device).createCommandEncoder()),
    wgpuCommandEncoderCopyBufferToBuffer: (encoder, from, start, to, place, bytes) =>
      objectOf(encoder).copyBufferToBuffer(objectOf(from), Number(start), objectOf(to), Number(place), Number(bytes)),
    wgpuCommandEncoderBeginComputePass: (encoder) => keep(objectOf(encoder).beginComputePass()),
    wgpuComputePassEncoderSetPipeline: (pass, pipeline) => objectOf(pass).setPipeline(objectOf(pipeline)),
    wgpuComputePassEncoderSetBindGroup: (pass, index, group, count, offsets) =>
      objectOf(pass).setBindGroup(index, objectOf(group), wordsAt(offsets, count)),
    wgpuComputePassEncoderDispatchWorkgroups: (pass, x, y, z) => objectOf(pass).dispatchWorkgroups(x, y, z),
    wgpuComputePassEncoderEnd: (pass) => objectOf(pass).end(),
    wgpuCommandEncoderFinish: (encoder) => keep(objectOf(encoder).finish()),

    wgpuQueueWriteBuffer: (queue, buffer, offset, data, bytes) =>
      objectOf(queue).writeBuffer(objectOf(buffer), Number(offset), HEAPU8, data, bytes),
    wgpuQueueSubmit: (queue, count, commands) => objectOf(queue).submit(wordsAt(commands, count).map(objectOf)),
    wgpuQueueOnSubmittedWorkDone: (queue, answer) =>
      future(answer, [], async () => await objectOf(queue).onSubmittedWorkDone()),

    wgpuQueueRelease: release,
    wgpuShaderModuleRelease: release,
    wgpuBindGroupLayoutRelease: release,
    wgpuPipelineLayoutRelease: release,
    wgpuComputePipelineRelease: release,
    wgpuBindGroupRelease: release,
    wgpuCommandEncoderRelease: release,
    wgpuComputePassEncoderRelease: release,
    wgpuCommandBufferRelease: release,
  };
}

addToLibrary({
  $makeWebGpu: makeWebGpu,
  $webGpu: "makeWebGpu()",
  $webGpu__deps: "$makeWebGpu $wasmTable $UTF8ToString $stringToNewUTF8 $lengthBytesUTF8 malloc free".split(" "),
});
for (const [name, call] of Object.entries(makeWebGpu())) {
  addToLibrary({
    // Emscripten copies a function's text, and suspends only for what is a function here.
    [name]: Function(`return (...words) => webGpu.${name}(...words)`)(),
    [`${name}__deps`]: ["$webGpu"],
    [`${name}__async`]: call.constructor.name === "AsyncFunction",
  });
}
