import { StringDecoder } from 'node:string_decoder';

/**
 * Gives the function to feed UTF-8 to as it comes, which gives the length of the line that has not ended yet.
 * Only "\n" ends a line: `readline` also ends one at U+2028, which JSON may hold as it is.
 */
export function lineReader(onLine: (line: string) => void): (chunk: Buffer) => number {
  const decoder = new StringDecoder();
  let unfinished = '';
  return (chunk) => {
    const lines = decoder.write(chunk).split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    for (const line of lines) onLine(line);
    return unfinished.length;
  };
}
