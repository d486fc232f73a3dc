import { randomUUID } from 'node:crypto';
import variant from '@jitl/quickjs-wasmfile-release-sync';
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSSyncVariant, Scope } from 'quickjs-emscripten-core';
import { Fault, messageOf } from '../../core/fault.ts';
import { parseJson } from '../../core/json.ts';
import { LIMITS, megabytes } from '../../core/limits.ts';
import { serveJobs } from '../../workers/serve.ts';

/** `data` and `output` are JSON text. */
export type CodeJob = { source: string; data: string };
type CodeResult = { output: string } | { error: string; isFatal?: true };

declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => never };

const PAGE_BYTES = 65_536;
const STACK_BYTES = 256 * 1024;
// JSON has no big integers, so they cross as text behind a mark that no data can know.
const BIG = randomUUID();

// QuickJS's own memory limit lets large allocations through. The size of its WebAssembly memory does not.
const wasmMemory = new WebAssembly.Memory({ initial: 256, maximum: LIMITS.codeBytes / PAGE_BYTES });
const quickJs = await newQuickJSWASMModuleFromVariant(
  newVariant(variant as unknown as QuickJSSyncVariant, { wasmMemory }),
);

function run({ source, data }: CodeJob): CodeResult {
  const marked = JSON.stringify(parseJson(data), (_, value) => (typeof value === 'bigint' ? BIG + value : value));
  const revive = marked.includes(BIG)
    ? `(_, v) => typeof v === 'string' && v.startsWith('${BIG}') ? BigInt(v.slice(${BIG.length})) : v`
    : 'undefined';
  const program = `(async (text) => {
    const data = JSON.parse(text, ${revive});
    globalThis.console = new Proxy({}, { get: () => () => {} });
    const output = await (async function (input, trigger, steps) {\n${source}\n})(data.input, data.trigger, data.steps);
    return JSON.stringify(output ?? null, (_, v) => {
      if (typeof v === 'number' && !isFinite(v)) throw new RangeError('the result holds ' + v + ', which is not a number');
      return typeof v === 'bigint' ? '${BIG}' + v : v;
    }) ?? 'null';
  })`;
  return Scope.withScope((scope): CodeResult => {
    const runtime = scope.manage(quickJs.newRuntime({ maxStackSizeBytes: STACK_BYTES }));
    const context = scope.manage(runtime.newContext());
    const main = scope.manage(context.unwrapResult(context.evalCode(program, 'code')));
    const promise = scope.manage(
      context.unwrapResult(context.callFunction(main, context.undefined, scope.manage(context.newString(marked)))),
    );
    runtime.executePendingJobs().dispose();
    const state = context.getPromiseState(promise);
    if (state.type === 'pending')
      return { error: 'nothing, but awaited a promise that can never settle: there are no timers or requests here.' };
    if (state.type === 'fulfilled')
      return {
        output: context.getString(scope.manage(state.value)).replace(new RegExp(`"${BIG}(-?\\d+)"`, 'g'), '$1'),
      };
    const thrown = context.dump(scope.manage(state.error));
    // With no memory left, QuickJS cannot even make the error.
    const error =
      thrown === null
        ? 'out of memory'
        : thrown?.message === undefined
          ? String(thrown)
          : `${thrown.name}: ${thrown.message}`;
    return /out of memory/.test(error) ? { error, isFatal: true } : { error };
  });
}

serveJobs((job: CodeJob, { retire }): string => {
  let result: CodeResult;
  try {
    result = run(job);
  } catch (error) {
    const isFull = /memory|allocat|abort/i.test(messageOf(error));
    result = { error: isFull ? 'out of memory' : messageOf(error), isFatal: true };
  }
  if ('output' in result) return result.output;
  if (result.isFatal) retire();
  if (!/out of memory/.test(result.error))
    throw new Fault('code_error', `The code threw ${result.error.slice(0, 1000)}`);
  const limit = megabytes(LIMITS.codeBytes);
  throw new Fault('too_large', `The code used more than ${limit} of memory. Have it hold less at a time.`);
});
