import { type ReactNode, useEffect, useEffectEvent } from 'react';

const HINTS = { 'j k': 'move', x: 'select', e: 'edit', 'a ↵': 'accept', 'r ↵': 'reject', '/': 'search' };

/** No single key sends a decision: `a` and `r` only focus their button, and Enter then presses it. */
export function useInboxKeys({ move, select }: { move: (by: number) => void; select: () => void }): void {
  const onKey = useEffectEvent((event: KeyboardEvent): void => {
    const target = event.target as HTMLElement;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog')) return;
    if (target.matches('textarea, select, input:not([type=checkbox], [type=radio])')) {
      if (event.key === 'Escape') target.blur();
      return;
    }
    const find = (selector: string): HTMLElement | null => document.querySelector(selector);
    const act = {
      j: () => move(1),
      k: () => move(-1),
      x: select,
      e: () => find('[data-key=e]')?.click(),
      a: () => find('[data-key=a]')?.focus(),
      r: () => find('[data-key=r]')?.focus(),
      '/': () => find('[type=search]')?.focus(),
    }[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  });
  useEffect(() => {
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}

export function KeyHints(): ReactNode {
  return (
    <p className="keys on-desktop">
      {Object.entries(HINTS).map(([keys, meaning]) => (
        <span key={keys}>
          {keys.split(' ').map((key) => (
            <kbd key={key}>{key}</kbd>
          ))}
          {meaning}
        </span>
      ))}
    </p>
  );
}
