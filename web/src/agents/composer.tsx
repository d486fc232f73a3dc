import { ArrowUp } from 'lucide-react';
import { type KeyboardEvent, type ReactNode, useRef, useState } from 'react';
import { useAction } from '../api/queries.ts';
import { Failure } from '../ui/feedback.tsx';

interface ComposerProps {
  placeholder: string;
  /** `key` is an idempotency key. It is reused when the same text is sent again, as the first attempt may have arrived. */
  send: (text: string, key: string) => Promise<unknown>;
  /** Buttons before the one that sends. */
  children?: ReactNode;
}

/** `crypto.randomUUID` would be simpler, but it is not available to a page that is served without HTTPS. */
function newKey(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join('');
}

export function Composer({ placeholder, send, children }: ComposerProps): ReactNode {
  const [text, setText] = useState('');
  const attempt = useRef<{ text: string; key: string }>(undefined);
  const sending = useAction(async (sent: string) => {
    if (attempt.current?.text !== sent) attempt.current = { text: sent, key: newKey() };
    await send(sent, attempt.current.key);
    attempt.current = undefined;
    // Keep anything that was typed while the message was being sent.
    setText((now) => (now.startsWith(sent) ? now.slice(sent.length) : now));
  });
  const isReady = text.trim() !== '' && !sending.isPending;
  const onKeyDown = (event: KeyboardEvent): void => {
    // Enter does not send on a phone, which has no other way to start a line, or while an input method is composing.
    const isNewLine = event.shiftKey || event.nativeEvent.isComposing || matchMedia('(pointer: coarse)').matches;
    if (event.key !== 'Enter' || isNewLine) return;
    event.preventDefault();
    if (isReady) sending.mutate(text);
  };
  return (
    <div className="stack tight">
      <Failure error={sending.error} />
      <div className="composer">
        <textarea
          aria-label="Message"
          rows={1}
          placeholder={placeholder}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={onKeyDown}
        />
        {children}
        <button
          type="button"
          className="button primary"
          aria-label="Send"
          disabled={!isReady}
          onClick={() => sending.mutate(text)}
        >
          <ArrowUp />
        </button>
      </div>
    </div>
  );
}
