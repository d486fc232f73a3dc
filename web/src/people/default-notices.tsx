import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { call } from '../api/call.ts';
import { useAction, useAll } from '../api/queries.ts';
import { useMe } from '../shell/me.tsx';
import { Loaded, Notice } from '../ui/feedback.tsx';
import { Choice, Choices, Form } from '../ui/form.tsx';
import { Section } from '../ui/page.tsx';

/** Chooses the space's default `notify`. */
export function DefaultNotices(): ReactNode {
  const chosen = useMe().space.notify ?? [];
  const connections = useAll('connection');
  const save = useAction((data: FormData) => call('update_space', { notify: data.getAll('notify').map(String) }));
  return (
    <Section title="Default notices">
      <Loaded query={connections} inPart>
        {(all) => {
          const able = all.filter(({ announces }) => announces);
          if (able.length === 0 && chosen.length === 0) {
            return (
              <p>
                Nobody is told of an ask or a failure that names no connection. <Link to="/apps">Connect</Link> email,
                Slack or a webhook, then choose it here.
              </p>
            );
          }
          return (
            <Form action={save} submit="Save notices">
              <Choices
                legend="Announce through"
                hint="Used for asks and failures whose workflow or agent names no connection of its own."
              >
                {able.map(({ id, title }) => (
                  <Choice
                    key={id}
                    type="checkbox"
                    name="notify"
                    value={id}
                    label={title}
                    defaultChecked={chosen.includes(title)}
                  />
                ))}
              </Choices>
              {save.isSuccess && <Notice tone="good">Saved.</Notice>}
            </Form>
          );
        }}
      </Loaded>
    </Section>
  );
}
