import { z } from 'zod';
import { Agent, AgentPage, AgentVersionPage } from './agents.ts';
import { App, AppPage, CapabilitySchema } from './apps.ts';
import { Ask, AskArguments, AskFilePage, AskPage, AskRows, AskSecrets } from './asks.ts';
import { Connection, ConnectionPage } from './connections.ts';
import { FileDetails, FileText } from './files.ts';
import { AccountPage, OperationPage } from './help.ts';
import { Run, RunInput, RunOutput, RunPage, RunStep, StepPage } from './runs.ts';
import { Session, SessionMessage, SessionPage } from './sessions.ts';
import { Skill, SkillPage, SkillText, SkillVersionPage } from './skills.ts';
import { RevisionPage, SourceDiagnostics, SourceDiff, SourceText } from './sources.ts';
import { SavedTestContent, SavedTestPage } from './testing.ts';
import {
  RunGraphView,
  TemplateNames,
  Workflow,
  WorkflowPage,
  WorkflowSettings,
  WorkflowStep,
  WorkflowVersionPage,
} from './workflows.ts';

/** What `list` returns for each type. */
export const LIST_RESULTS = {
  app: AppPage,
  connection: ConnectionPage,
  workflow: WorkflowPage,
  run: RunPage,
  agent: AgentPage,
  session: SessionPage,
  skill: SkillPage,
  ask: AskPage,
  account: AccountPage,
  operation: OperationPage,
};

const sourceViews = { source: SourceText, diff: SourceDiff, diagnostics: SourceDiagnostics, revisions: RevisionPage };

/** What `fetch` returns for each type: `item` for a plain id, and one of `views` for `id#view`. */
export const FETCH_RESULTS = {
  app: { item: App, views: { schema: z.union([App, CapabilitySchema]), search: App } },
  connection: { item: Connection, views: {} },
  workflow: {
    item: Workflow,
    views: {
      ...sourceViews,
      step: WorkflowStep,
      settings: WorkflowSettings,
      variables: TemplateNames,
      tests: SavedTestPage,
      test: SavedTestContent,
      versions: WorkflowVersionPage,
    },
  },
  run: {
    item: Run,
    views: { output: RunOutput, input: RunInput, steps: StepPage, step: RunStep, graph: RunGraphView },
  },
  agent: { item: Agent, views: { ...sourceViews, versions: AgentVersionPage } },
  session: { item: Session, views: { message: SessionMessage } },
  skill: { item: Skill, views: { file: SkillText, versions: SkillVersionPage } },
  file: { item: FileDetails, views: { text: FileText, base64: FileText } },
  ask: { item: Ask, views: { arguments: AskArguments, files: AskFilePage, rows: AskRows, secrets: AskSecrets } },
};

export type ListType = keyof typeof LIST_RESULTS;
export type ListResult<Type extends ListType> = z.output<(typeof LIST_RESULTS)[Type]>;

export type FetchType = keyof typeof FETCH_RESULTS;
export type FetchResult<Type extends FetchType> = z.output<(typeof FETCH_RESULTS)[Type]['item']>;

type Views<Type extends FetchType> = (typeof FETCH_RESULTS)[Type]['views'];
export type ViewName<Type extends FetchType> = keyof Views<Type> & string;
export type ViewResult<Type extends FetchType, View extends ViewName<Type>> = z.output<Views<Type>[View]>;

type AnyView = { [Type in FetchType]: ViewResult<Type, ViewName<Type>> }[FetchType];

export const Listed = z.union(Object.values(LIST_RESULTS)).describe('A page of the type that the call names.');

export const Fetched = z
  .union([...new Set(Object.values(FETCH_RESULTS).flatMap(({ item, views }) => [item, ...Object.values(views)]))])
  .describe('The thing or the view that the id names.') as z.ZodType<FetchResult<FetchType> | AnyView>;
