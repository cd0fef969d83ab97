// What a library that Emscripten links may use, and the parts of WebGPU that TypeScript does not declare yet.

declare function addToLibrary(symbols: object): void;
declare const HEAPU8: Uint8Array;
declare const HEAPU32: Uint32Array;
declare const Module: Record<string, (...words: string[]) => Promise<string>>;
declare function _malloc(bytes: number): number;
declare function _free(address: number): void;
declare const wasmTable: WebAssembly.Table;
declare function UTF8ToString(address: number, bytes?: number): string;
declare function stringToNewUTF8(text: string): number;
declare function lengthBytesUTF8(text: string): number;

declare class GPUOutOfMemoryError {
  readonly message: string;
}

interface Navigator {
  readonly gpu?: { requestAdapter(options: object): Promise<{ requestDevice: CallableFunction } | null> };
}
