import { memo, type ReactNode, useRef } from 'react';
import type { Diagnostic } from '../../../src/catalogue/results/index.ts';
import { Diagnostics, TONES } from './diagnostics.tsx';

/** Only for syntax colouring. The server parses and checks the YAML. */
const PARTS = /(^\s*#.*$|\{\{.*?\}\}|(?<![\w-])[\w-]+(?=:(?:\s|$)))/;
const MAX_COLOURED_LENGTH = 500;

function classOf(part: string): string {
  if (part.startsWith('{{')) return 'template';
  return part.includes('#') ? 'comment' : 'key';
}

const Line = memo(({ text, tone }: { text: string; tone?: string }) => (
  <div className={tone}>
    {(text.length > MAX_COLOURED_LENGTH ? [text] : text.split(PARTS)).map((part, index) => (
      <span key={index} className={index % 2 ? classOf(part) : undefined}>
        {part}
      </span>
    ))}
  </div>
));

interface EditorProps {
  text: string;
  diagnostics: readonly Diagnostic[];
  /** Absent for someone who may only read. */
  onChange?: (text: string) => void;
}

/** A plain text area, laid over a coloured and numbered copy of its text. */
export function Editor({ text, diagnostics, onChange }: EditorProps): ReactNode {
  const area = useRef<HTMLTextAreaElement>(null);
  const lines = text.split('\n');
  // Diagnostics come most severe first. Reversing them makes the most severe one win on each line.
  const tones = new Map(diagnostics.toReversed().map(({ line, severity }) => [line, TONES[severity]]));
  const goTo = (line: number): void => {
    const end = lines.slice(0, line).join('\n').length;
    area.current?.setSelectionRange(end, end);
    area.current?.focus({ preventScroll: true });
    area.current?.previousElementSibling?.children[line - 1]?.scrollIntoView({ block: 'center' });
  };
  return (
    <div className="stack tight">
      <div className="editor">
        <div aria-hidden>
          {lines.map((line, index) => (
            <Line key={index} text={line} tone={tones.get(index + 1)} />
          ))}
        </div>
        <textarea
          ref={area}
          className="over"
          aria-label="Source"
          value={text}
          readOnly={!onChange}
          spellCheck={false}
          autoCapitalize="off"
          autoCorrect="off"
          onChange={(event) => onChange?.(event.target.value)}
        />
      </div>
      <Diagnostics of={diagnostics} onGo={goTo} />
    </div>
  );
}
