/**
 * Claude's thinking blocks. Anthropic binds each block to its prefix, which is the system prompt, the tools and the
 * messages before it, and refuses a request in which that prefix has changed. Editing an agent, trimming its history and
 * a new day's date all change it. Blocks may be left out, provided that those which remain have no gap between them.
 *
 * So each block is stored with a digest of its prefix, and only the latest unbroken run of blocks that still match is sent.
 * The service can drop blocks by itself (`drop_block`), but it then also drops all that Claude thinks afterwards, and
 * other servers that speak this API refuse that option.
 */
import { createHash } from 'node:crypto';
import { noteOf, type ReasoningRules, withNote, withoutReasoning } from './reasoning.ts';

export const THINKING_BLOCKS: ReasoningRules = {
  async exchange(call, send) {
    const prefix = createHash('sha256').update(JSON.stringify(call.tools ?? []));
    let firstKept = 0;
    for (const [index, message] of call.prompt.entries()) {
      const note = noteOf(message);
      if (note && note.prefix !== prefix.copy().digest('hex')) firstKept = index + 1;
      // Putting back a block that was absent when this one was written would invalidate this one.
      else if (note?.isFirst) firstKept = index;
      prefix.update(JSON.stringify(withoutReasoning(message)));
    }
    const prompt = call.prompt.map((message, index) => (index < firstKept ? withoutReasoning(message) : message));
    return withNote(await send({ ...call, prompt }), { prefix: prefix.digest('hex'), isFirst: !prompt.some(noteOf) });
  },
  // The digest cannot detect every change. For example, the connection may now point to a different service.
  refusal: /`(redacted_)?thinking` block/,
};
