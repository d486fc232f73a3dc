/**
 * Writes a zip archive again without compressing what has not changed.
 *
 * A file in the archive is a list of segments. Each is compressed by itself, once, and ends on a byte boundary, so the
 * compressed segments can simply be joined into one valid deflate stream. Replacing a segment costs only its own
 * compression. The price is a slightly larger archive, since no segment can refer to text in the one before.
 */
import { constants, crc32, deflateRawSync } from 'node:zlib';
import { Zip, type ZipInputFile } from 'fflate';

interface Compressed {
  data: Uint8Array;
  size: number;
  crc: number;
  /** Multiplying the checksum of what comes before by this carries it past the segment: see `lengthFactor`. */
  factor: number;
}

const DEFLATE = 8;
/** An empty last block, which ends a deflate stream. */
const END_OF_STREAM = Uint8Array.of(3, 0);

export class Segment {
  readonly #content: string | Uint8Array;
  #compressed: Compressed | undefined;

  constructor(content: string | Uint8Array) {
    this.#content = content;
  }

  get text(): string {
    return typeof this.#content === 'string' ? this.#content : new TextDecoder().decode(this.#content);
  }

  get compressed(): Compressed {
    if (this.#compressed) return this.#compressed;
    const bytes = typeof this.#content === 'string' ? Buffer.from(this.#content) : this.#content;
    // The copy lets go of the larger buffer that zlib wrote into.
    const data = new Uint8Array(deflateRawSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH }));
    this.#compressed = { data, size: bytes.length, crc: crc32(bytes), factor: lengthFactor(bytes.length) };
    return this.#compressed;
  }
}

export function zipOf(files: ReadonlyMap<string, readonly Segment[]>): Buffer {
  const output: Uint8Array[] = [];
  const zip = new Zip((error, chunk) => {
    if (error) throw error;
    output.push(chunk);
  });
  for (const [filename, segments] of files) {
    const entry: ZipInputFile = { filename, compression: DEFLATE, size: 0, crc: 0 };
    zip.add(entry);
    for (const { compressed } of segments) {
      entry.size += compressed.size;
      entry.crc = multiply(entry.crc, compressed.factor) ^ compressed.crc;
      entry.ondata?.(null, compressed.data as Uint8Array<ArrayBuffer>, false);
    }
    entry.ondata?.(null, END_OF_STREAM, true);
  }
  zip.end();
  return Buffer.concat(output);
}

// A CRC-32 is the remainder of a polynomial division, stored with x^0 in the highest bit. The checksum of A followed by
// B is therefore crc(A) * x^(bits in B) + crc(B), which needs none of the bytes. Node does not expose zlib's function.
const CRC_POLYNOMIAL = 0xedb88320;
const X_TO_THE_0 = 1 << 31;

/** x to the power of the number of bits in `bytes`. */
function lengthFactor(bytes: number): number {
  let factor = X_TO_THE_0;
  for (let power = X_TO_THE_0 >>> 8, left = bytes; left > 0; power = multiply(power, power), left >>>= 1) {
    if (left & 1) factor = multiply(factor, power);
  }
  return factor;
}

function multiply(a: number, b: number): number {
  let product = 0;
  for (let bit = 31, shifted = b; bit >= 0; bit--) {
    if ((a >>> bit) & 1) product ^= shifted;
    shifted = (shifted >>> 1) ^ (shifted & 1 ? CRC_POLYNOMIAL : 0);
  }
  return product;
}
