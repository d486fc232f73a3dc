import { type ReactNode, useEffect } from 'react';
import { useLocation } from 'react-router';
import { enterSpace, inSpace, send } from '../api/call.ts';
import { useMe } from './me.tsx';

/** For a person in several spaces. `path` is where choosing one leads. */
export function SpaceChooser({ path }: { path: string }): ReactNode {
  const { space, spaces } = useMe();
  if (spaces.length < 2) return null;
  return (
    <select aria-label="Space" value={space.id} onChange={(event) => enterSpace(event.target.value, path)}>
      {spaces.map(({ id, name }) => (
        <option key={id} value={id}>
          {name}
        </option>
      ))}
    </select>
  );
}

/** A link to an ask, run or session names no space, so the tab moves to whichever of the person's spaces has it. */
export function useSpaceOfLink(): void {
  const { space, spaces } = useMe();
  const { pathname, key } = useLocation();
  useEffect(() => {
    const id = /^\/(?:asks|runs|sessions)\/(\w+)/.exec(pathname)?.[1];
    const isOpenedFromOutside = key === 'default';
    if (!id || !isOpenedFromOutside) return;
    for (const other of spaces.filter((each) => each.id !== space.id)) {
      send('fetch', { id }, inSpace(other.id)).then(
        () => enterSpace(other.id, pathname),
        () => undefined,
      );
    }
  }, [pathname, key, space, spaces]);
}
