import { useEffect } from 'react';
import { chosenSpace } from './call.ts';
import { queryClient } from './queries.ts';

const RECONNECT_MS = 3_000;

/**
 * Reads the live queries again whenever the server sends an event. A hidden tab closes its event stream, because
 * browsers allow only a few connections to each server.
 */
export function useLiveUpdates(): void {
  useEffect(() => {
    let source: EventSource | undefined;
    let isReading = false;
    let isBehind = false;

    // A read under way may miss the change behind a new event, so one more read follows it. Reads never overlap.
    const refresh = async (): Promise<void> => {
      isBehind = true;
      if (isReading) return;
      isReading = true;
      while (isBehind) {
        isBehind = false;
        await queryClient.invalidateQueries({ predicate: ({ meta }) => meta?.live === true });
      }
      isReading = false;
    };
    const connect = (): void => {
      source?.close();
      source = document.hidden
        ? undefined
        : new EventSource(`api/v1/events${chosenSpace ? `?space=${chosenSpace}` : ''}`);
      source?.addEventListener('open', refresh);
      source?.addEventListener('message', refresh);
    };

    connect();
    // EventSource stops reconnecting after an error status, which a proxy sends while the server restarts.
    const watch = setInterval(() => source?.readyState === EventSource.CLOSED && connect(), RECONNECT_MS);
    document.addEventListener('visibilitychange', connect);
    return () => {
      clearInterval(watch);
      document.removeEventListener('visibilitychange', connect);
      source?.close();
    };
  }, []);
}
