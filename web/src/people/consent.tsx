import { useMutation, useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useLocation } from 'react-router';
import type { ConsentForm } from '../../../src/identity/page-data.ts';
import { post } from '../api/call.ts';
import { useMe } from '../shell/me.tsx';
import { SpaceChooser } from '../shell/spaces.tsx';
import { Loaded, Notice } from '../ui/feedback.tsx';
import { Choice, Choices, Form } from '../ui/form.tsx';
import { sentence } from '../ui/format.ts';
import { SoloPage } from '../ui/page.tsx';
import { Exact } from '../ui/value.tsx';

export function ConsentPage(): ReactNode {
  const me = useMe();
  const { search } = useLocation();
  const query = search.slice(1);
  const request = useQuery({
    queryKey: ['consent', query],
    queryFn: () => post<ConsentForm>('auth/consent-request', { query }),
    staleTime: Number.POSITIVE_INFINITY,
  });
  const answer = useMutation({
    async mutationFn(data: FormData) {
      const body = { query, accept: !data.has('deny'), scopes: data.getAll('scope') };
      location.assign((await post<{ redirect: string }>('auth/consent', body)).redirect);
    },
  });
  const deny = (): void => {
    const data = new FormData();
    data.set('deny', '');
    answer.mutate(data);
  };
  return (
    <SoloPage title="Allow access?">
      <Loaded query={request}>
        {({ client, scopes }) => (
          <Form
            action={answer}
            submit="Allow"
            beside={
              <button type="button" className="button" onClick={deny}>
                Deny
              </button>
            }
          >
            <p>
              A client that calls itself “<Exact text={client.name} />” wants to act as{' '}
              <strong>{me.email ?? me.name}</strong> in {me.space.name}.
            </p>
            <Notice tone="warn">
              Access goes to <strong>{client.redirect_host}</strong>. Allow it only if you have just asked to connect
              from there.
            </Notice>
            <SpaceChooser path={`/consent${search}`} />
            <Choices legend="It may">
              {scopes.map(({ scope, description, ticked }) => (
                <Choice
                  key={scope}
                  type="checkbox"
                  name="scope"
                  value={scope}
                  label={sentence(scope)}
                  hint={description}
                  defaultChecked={ticked}
                />
              ))}
            </Choices>
          </Form>
        )}
      </Loaded>
    </SoloPage>
  );
}
