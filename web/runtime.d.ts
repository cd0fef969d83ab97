// What Emscripten makes of src/module.cpp.

export interface Runtime {
  readonly HEAPU8: Uint8Array<ArrayBuffer>;
  _giz_call(request: number, bytes: number, count: number): Promise<number>;
  _malloc(bytes: number): number;
  _free(address: number): void;
  stringToNewUTF8(text: string): number;
  UTF8ToString(address: number): string;
}

export default function instantiate(): Promise<Runtime>;
