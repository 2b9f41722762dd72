/** The typed array that holds each type of element. A float of fewer than 32 bits is given by its bits. */
export interface Arrays {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  float8_e4m3fn: Uint8Array;
  float8_e4m3fnuz: Uint8Array;
  float8_e5m2: Uint8Array;
  float8_e5m2fnuz: Uint8Array;
  float8_e8m0fnu: Uint8Array;
  float4_e2m1fn: Uint8Array;
  int4: Uint8Array;
  uint4: Uint8Array;
  int2: Uint8Array;
  uint2: Uint8Array;
}
export type ElementType = keyof Arrays;
export type Numbers = readonly (number | bigint | boolean)[];

/** A dense row-major array. */
export class Tensor<Type extends ElementType = ElementType> {
  /** Without `dims` it has one axis. */
  constructor(type: Type, data: Arrays[Type] | Numbers, dims?: readonly number[]);
  readonly type: Type;
  readonly data: Arrays[Type];
  readonly dims: readonly number[];
  readonly size: number;
}

/** An input: a Tensor, one of onnxruntime-web's, or any object with these fields. */
export interface Feed<Type extends ElementType = ElementType> {
  readonly type?: Type;
  readonly data: Arrays[Type] | Numbers;
  readonly dims: readonly number[];
}

export class IngotError extends Error {
  /** As the C API names it, as "BAD_INPUT". */
  readonly code: string;
}

export interface SessionOptions {
  /** The most that work on a call. By default one for each processor, up to 8. A page that is not cross-origin
   * isolated has one. */
  threads?: number;
  /** Hears how many of the package's bytes have arrived. */
  onProgress?: (progress: { loaded: number; total: number }) => void;
  /** For WebGPU: the page's own, to use in place of a new one. */
  device?: GPUDevice;
}
// The page's declarations add to this, where it has them.
declare global {
  interface GPUDevice {}
}

export interface Port {
  readonly name: string;
  readonly type: ElementType;
  /** A free size is its name, or "" if it has none. */
  readonly shape: readonly (number | string)[];
  readonly isOptional: boolean;
  /** A classifier's strings, which its elements or its columns stand for. */
  readonly labels: readonly string[];
}

/** Calls take turns, in the order in which they are made. */
export interface Session<Inputs = Record<string, Feed>, Outputs = Record<string, Tensor>> {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly Port[];
  readonly outputMetadata: readonly Port[];
  readonly threads: number;
  readonly deviceName: string;
  /** Of the state that --state or --kv-cache keeps between calls. */
  readonly length: number;
  /** The outputs are copies, which later calls leave alone. */
  run(feeds: Inputs): Promise<Outputs>;
  run<Name extends keyof Outputs>(feeds: Inputs, fetches: readonly Name[]): Promise<Pick<Outputs, Name>>;
  rewind(length: number): Promise<void>;
  reset(): Promise<void>;
  /** Makes the draws of random operators repeatable. */
  setSeed(seed: number | bigint): Promise<void>;
  /** Ends its workers and frees its memory. */
  release(): Promise<void>;
}

export interface GeneratorOptions extends SessionOptions {
  /** The most prompts that advance together, and the most tokens of one that a step feeds. */
  slots?: number;
  chunk?: number;
}

export type Tokens = ArrayLike<number | bigint>;

/** Those that are left out come from the configuration that lay beside the model. */
export interface Settings {
  maxNewTokens?: number;
  temperature?: number;
  topK?: number;
  topP?: number;
  repetitionPenalty?: number;
  seed?: number | bigint;
  stop?: Tokens;
  /** For the decoder of an encoder-decoder: the encoder's output for each prompt. */
  encodings?: readonly Feed[];
}

export interface Generator {
  readonly vocabulary: number;
  /** The most tokens that a sequence can be fed. */
  readonly context: number;
  /** Gives each prompt's new tokens. */
  generate(prompts: readonly Tokens[], settings?: Settings): Promise<number[][]>;
  /** Gives each token as it comes, after the number of its prompt. Leaving the loop ends them. */
  stream(prompts: readonly Tokens[], settings?: Settings): AsyncGenerator<[number, number], void>;
  release(): Promise<void>;
}
