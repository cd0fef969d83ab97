// What Emscripten makes of main.cpp.

export type Step = "_open_device" | "_load_model" | "_read_text_file" | "_rank_lines";

export interface Program extends Record<Step, (text: number) => Promise<number>> {
  FS: {
    writeFile(path: string, bytes: Uint8Array, options: { canOwn: boolean }): void;
    unlink(path: string): void;
    chdir(path: string): void;
  };
  _free(address: number): void;
  stringToNewUTF8(text: string): number;
  UTF8ToString(address: number): string;
}

export default function instantiate(imports: {
  fetchFromHub(model: string, file: string, path: string): Promise<string>;
}): Promise<Program>;
