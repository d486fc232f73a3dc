import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { Fragment, type ReactNode } from 'react';
import { Link } from 'react-router';
import { labelOfQuestion } from '../../../src/asks/ask-forms.ts';
import { MAX_ROWS_IN_FORM } from '../../../src/asks/row-change.ts';
import { fetchId } from '../../../src/catalogue/fetch-id.ts';
import type { Ask, PendingAsk } from '../../../src/catalogue/results/index.ts';
import { call, fetchInFull } from '../api/call.ts';
import { pathOf } from '../api/paths.ts';
import { useRead } from '../api/queries.ts';
import { useCan } from '../shell/me.tsx';
import { Loaded, Notice, State } from '../ui/feedback.tsx';
import { Facts, Title } from '../ui/page.tsx';
import { Time } from '../ui/time.tsx';
import { Arguments, Exact } from '../ui/value.tsx';
import { AnswerForm, argumentsTitle } from './answer-form.tsx';
import { isOpenToMe, isOutcomeUnknown, kindOf } from './ask.ts';
import { Decisions } from './decisions.tsx';
import { AskFiles } from './files.tsx';
import { MaskedSecrets } from './masked-secrets.tsx';
import { AskRows } from './rows.tsx';
import { otherArguments, sourceOf, ToolCall } from './tool-call.tsx';

/** An ask with the whole of its arguments, however long they are. */
function useAsk(id: string): UseQueryResult<Ask> {
  return useQuery({
    queryKey: ['ask', id],
    async queryFn() {
      const ask = await call('fetch', { id: fetchId('ask', id) });
      // The rows of a bulk write are read in pages. Only a few of them are needed whole, to be edited.
      if (!ask.shortened || (ask.rows && !(ask.editable && ask.rows.count <= MAX_ROWS_IN_FORM))) return ask;
      return { ...ask, arguments: (await fetchInFull(fetchId('ask', id, 'arguments'), 'arguments')) ?? undefined };
    },
    meta: { live: true },
  });
}

interface AskCardProps {
  id: string;
  /** The card is shown on the page of its run or session, and not as the subject of its own page. */
  inline?: boolean;
  /** Shown once there is nothing for this person to answer. */
  after?: ReactNode;
}

export function AskCard({ id, inline, after }: AskCardProps): ReactNode {
  const mayApprove = useCan('approve');
  return (
    <Loaded query={useAsk(id)}>
      {(ask) => (
        <article className="card ask" aria-label={ask.title}>
          {!inline && <Title text={ask.title} />}
          <Heading ask={ask} inline={inline} />
          <AskFacts ask={ask} inline={inline} />
          {mayApprove && isOpenToMe(ask) ? (
            <Fragment key={ask.id}>
              <MaskedSecrets ask={ask} />
              <AnswerForm ask={ask} />
            </Fragment>
          ) : (
            <>
              <Contents ask={ask} />
              <Decisions ask={ask} />
              <WhyNoForm ask={ask} />
              {after}
            </>
          )}
          {ask.stalled && <Notice tone="bad">Nobody can complete this ask. {ask.stalled}</Notice>}
          {ask.state === 'pending' && <UnsentNotices id={ask.id} />}
        </article>
      )}
    </Loaded>
  );
}

const MAX_INLINE = 10;

/** The `pending_approvals` of a run or session, to be answered where they arose. */
export function PendingAsks({ of }: { of: PendingAsk[] }): ReactNode {
  return (
    <>
      {of.slice(0, MAX_INLINE).map(({ action_request_id: id }) => (
        <AskCard key={id} id={id} inline />
      ))}
      {of.length > MAX_INLINE && <Link to="/">More asks wait in the inbox</Link>}
    </>
  );
}

function Heading({ ask, inline }: { ask: Ask; inline?: boolean }): ReactNode {
  const { label, icon: Icon } = kindOf(ask);
  const title = <Exact text={ask.title} />;
  const reason = isOutcomeUnknown(ask) ? null : ask.reason;
  return (
    <header className="stack tight">
      <div className="spread">
        <span className="row kind">
          <Icon /> {label}
        </span>
        <span role="status">
          <State of={ask.state} />
        </span>
      </div>
      <h2>{inline ? <Link to={pathOf(ask.id)}>{title}</Link> : title}</h2>
      {ask.description && (
        <p className="value">
          <Exact text={ask.description} />
        </p>
      )}
      {reason && (
        <p className="muted value">
          <Exact text={reason} />
        </p>
      )}
    </header>
  );
}

export function Destination({ ask }: { ask: Ask }): ReactNode {
  if (!ask.tool_name) return null;
  return (
    <div className="destination">
      <p>
        <code>{ask.tool_name}</code> on <strong>{ask.server_label}</strong>
      </p>
      {ask.destination && (
        <small>
          Goes to <Exact text={ask.destination} />
        </small>
      )}
    </div>
  );
}

function AskFacts({ ask, inline }: { ask: Ask; inline?: boolean }): ReactNode {
  const isPending = ask.state === 'pending';
  const approvers = [ask.approvers?.join(', '), ask.allow_self === false && 'not the requester'].filter(Boolean);
  const { folder, session } = ask.workplace ?? {};
  return (
    <>
      <ToolCall ask={ask} />
      <Facts
        of={{
          From: (!inline || ask.workplace) && (
            <Link to={pathOf(ask.session_id)}>
              <Exact text={sourceOf(ask)} />
            </Link>
          ),
          Folder: folder && <Exact text={folder} />,
          'Requested by': !inline && ask.requested_by_name,
          Asked: !inline && <Time of={ask.created_at} />,
          Expires: isPending && ask.expires_at && <Time of={ask.expires_at} />,
          'Who may answer': approvers.length > 0 && `${ask.approvers ? '' : 'Any approver, '}${approvers.join(', ')}`,
          Connection: ask.workplace && ask.server_label,
          Session: session && <Exact text={session} />,
        }}
      />
      {!ask.workplace && <Destination ask={ask} />}
    </>
  );
}

function Contents({ ask }: { ask: Ask }): ReactNode {
  const values = otherArguments(ask);
  return (
    <>
      {values && (
        <div className="stack tight">
          <h3>{argumentsTitle(ask)}</h3>
          <Arguments of={values} />
        </div>
      )}
      <AskRows ask={ask} />
      <AskFiles ask={ask} />
      {ask.questions.length > 0 && ask.state !== 'accepted' && (
        <div className="stack tight">
          <h3>Questions</h3>
          {ask.questions.map((question) => (
            <p key={question.name}>{labelOfQuestion(question)}</p>
          ))}
        </div>
      )}
    </>
  );
}

/** Says why the person has nothing to answer, unless the list of decisions already shows it. */
function WhyNoForm({ ask }: { ask: Ask }): ReactNode {
  const mayApprove = useCan('approve');
  if (ask.state === 'expired') return <Notice tone="warn">It expired before it was decided.</Notice>;
  if (ask.state === 'withdrawn') return <Notice>It was withdrawn: nothing waits for this answer any more.</Notice>;
  if (ask.state !== 'pending') return null;
  if (ask.answered)
    return (
      <Notice tone="good">
        Your acceptance is counted. It now waits for others. If one of them changes it, you are asked again.
      </Notice>
    );
  return <Notice>{mayApprove ? ask.barred : 'Your role may read asks, but not answer them.'}</Notice>;
}

function UnsentNotices({ id }: { id: string }): ReactNode {
  const { data } = useRead('list_notices', { about: id });
  return data?.items
    .filter(({ state, error }) => error && state !== 'sent')
    .map((notice) => (
      <Notice key={notice.id} tone="warn">
        {notice.to ?? notice.connection} has not been told of this ask. {notice.error?.message}
      </Notice>
    ));
}
