import { StringDecoder } from 'node:string_decoder';

/**
 * Returns a function that takes chunks of UTF-8, and calls `onLine` for each complete line.
 * Only "\n" ends a line: `readline` also ends one at U+2028, which JSON may hold as it is.
 */
export function lineReader(onLine: (line: string) => void): (chunk: Buffer) => void {
  const decoder = new StringDecoder();
  let unfinished = '';
  return (chunk) => {
    const lines = decoder.write(chunk).split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    for (const line of lines) onLine(line);
  };
}
