import { z } from 'zod';
import { jsonObject } from '../catalogue/operation.ts';
import { closedObject, type HostedOperation, hostedOperation, object, type Row } from './hosted-operation.ts';

const text = z.string();
const texts = z.array(text);
const flag = z.boolean();
const objects = z.array(jsonObject);
const time = text.describe('An ISO 8601 date and time.');
const commas = text.describe('Separated by commas.');
const base64 = text.describe('The bytes in base64.');
const paths = texts.min(1).describe('Local files, at most 5 MB together.');
const name = text.min(1).max(256);
const content = z.union([text, objects]);
const noStream = z.literal(false, 'streaming is not supported, so leave it out');
const oneOf = (choices: string): z.ZodType => z.enum(choices.split(' '));
const between = (min: number, max: number): z.ZodType => z.int().min(min).max(max);

const paging = { page_size: between(1, 100), cursor: text };
const team = { team_id: text };
const owner = { user_id: text, project_id: text };
const OWNED = { needs: [['user_id', 'project_id']] };
const download = { isDownload: true } as const;
const membership = { 'organization_id!': text, 'user_id!': text, 'action!': oneOf('add remove'), 'user_email!': text };
const brainScope = oneOf('personal team organization');
const agent = {
  description: text.nullable(),
  system_prompt: text.nullable(),
  tools: objects,
  resources: objects,
  metadata: jsonObject.nullable(),
  team_id: text.nullable(),
};
// Unknown fields are refused, since Gumloop might ignore a field such as `response.arguments` and run what the user meant to change.
const answers = z
  .array(
    closedObject({
      'action_request_id!': text,
      'action!': oneOf('accept reject'),
      reason: text.max(1000),
      response: closedObject({ values: jsonObject }),
    }),
  )
  .min(1)
  .max(20)
  .refine((all) => new Set(all.map((each) => each.action_request_id)).size === all.length, 'name each ask once');

const days = { days: between(1, 365) };
const grading = { 'session_ids!': texts.min(1).max(200), dry_run: flag };
const results = {
  session_id: text,
  grade: oneOf('pass needs_review needs_attention'),
  status: oneOf('queued in_progress completed failed'),
  created_after: time,
  created_before: time,
  ...paging,
};
const criterion = {
  type: oneOf('prohibited_action prohibited_words voice_tone other'),
  priority: oneOf('needs_review needs_attention'),
};
const dataPoint = { description: text, data_type: oneOf('string boolean integer number') };
const evaluation = {
  description: text.max(4000).nullable(),
  enabled: flag,
  config: object({
    model_name: text,
    language: text,
    frequency: oneOf('debounced per_turn manual'),
    include_auto_tags: flag,
    session_types: texts,
    criteria: z.array(object({ id: text, 'name!': text, 'prompt!': text, ...criterion, enabled: flag })).max(30),
    tags: z.array(object({ 'name!': text, description: text })).max(50),
    data_points: z.array(object({ id: text, 'name!': text, ...dataPoint })).max(40),
    sentiment: jsonObject,
    notifications: jsonObject,
  }),
};

const SESSION = { waits: true, check: 'retrieve_session' } as const;
const QUEUE = { check: 'list_queued_messages' };
const AUDIT = { check: 'get_organization_audit_logs' };

// biome-ignore format: one operation to a line reads as a table.
const TABLE: Record<string, Row> = {
  start_flow: ['POST /start_pipeline', 'start a run of a saved flow, which spends credits. Its inputs are further fields, or pipeline_inputs.', { 'saved_item_id!': text, 'user_id!': text, project_id: text, pipeline_inputs: objects.describe('Each is {input_name, value}.') }, { isOpen: true, check: 'get_run_history' }],
  kill_flow: ['POST /kill_pipeline', 'stop a flow run and its subflows.', { 'run_id!': text, ...owner }, { ...OWNED, check: 'get_run_details' }],
  get_run_details: ['GET /get_pl_run', "get a flow run's state, outputs and log.", { 'run_id!': text, ...owner }, OWNED],
  list_workbooks: ['GET /list_workbooks', 'list workbooks with their flows.', owner, OWNED],
  list_flows: ['GET /list_saved_items', 'list saved flows.', owner, OWNED],
  get_input_schema: ['GET /get_inputs', 'get the inputs that a flow takes.', { 'saved_item_id!': text, ...owner }, OWNED],
  get_run_history: ['GET /get_plrun_saved_item_map', 'get the last ten runs of each flow.', { workbook_id: text, saved_item_id: text, ...owner }, { needs: [...OWNED.needs, ['workbook_id', 'saved_item_id']] }],

  download_file: ['POST /download_file', "download one of a flow run's files.", { file_name: text, run_id: text, saved_item_id: text, ...owner }, { isRead: true, ...download }],
  download_files: ['POST /download_files', "download several of a flow run's files as a ZIP.", { file_names: texts, run_id: text, saved_item_id: text, ...owner }, { isRead: true, ...download, ...OWNED }],
  upload_file: ['POST /upload_file', 'upload one file for flows.', { file_name: text, file_content: base64, ...owner }, { upload: 'base64', ...OWNED, check: 'download_file' }],
  upload_files: ['POST /upload_files', 'upload several files for flows.', { files: z.array(object({ file_name: text, file_content: base64 })), ...owner }, { ...OWNED, check: 'download_files' }],

  get_organization_audit_logs: ['GET /get_audit_logs', "page through an organization's audit log.", { 'organization_id!': text, 'user_id!': text, 'start_time!': time, 'end_time!': time, event_types: commas, user_ids: commas, ip_addresses: commas, workspace_ids: commas, entity_ids: commas, page: z.int(), page_size: z.int() }],
  manage_project_users: ['POST /manage_workspace_users', 'add a user to a workspace, or remove one.', { ...membership, 'workspace_id!': text, is_admin: flag }, AUDIT],
  manage_permission_group_users: ['POST /manage_permission_group_users', 'add a user to a permission group, or remove one.', { ...membership, 'group_id!': text }, AUDIT],
  list_role_credit_limits: ['GET /organizations/{organization_id}/roles/credit-limits', "list each role's monthly credit limit.", { 'user_id!': text, ...paging }],
  get_role_credit_limit: ['GET /organizations/{organization_id}/roles/{role_id}/credit-limit', "get one role's monthly credit limit.", { 'user_id!': text }],
  set_role_credit_limit: ['PUT /organizations/{organization_id}/roles/{role_id}/credit-limit', "set a role's monthly credit limit.", { 'monthly_credit_limit!': between(0, 1e9).nullable(), 'user_id!': text }, { check: 'get_role_credit_limit' }],
  export_data: ['POST /export_data', "start an export of an organization's data; get_export_status follows it.", { 'user_id!': text, 'export_fields!': texts, 'start_date!': time, 'end_date!': time, category_filter: text, data_type: oneOf('workflows agents agent_interactions credit_logs interaction_evaluations gumstack'), export_level: oneOf('workspace organization'), include_all_workspaces: flag, include_personal_workspaces: flag, workspace_ids: texts, entity_ids: texts }, AUDIT],
  get_export_status: ['GET /export_status', "get an export's state or, with download, its finished CSV.", { 'user_id!': text, 'data_export_id!': text, download: flag }, download],
  list_organizations: ['GET /organizations', "list the user's organizations."],
  list_teams: ['GET /teams', "list the user's teams."],

  list_agents: ['GET /agents', 'list agents.', { ...team, search: text, creator: text, tool: text, flow: text, has_triggers: flag, sort_order: oneOf('newest oldest name_asc name_desc'), include_last_used: flag, include_last_updated: flag, ...paging }],
  create_agent: ['POST /agents', 'create an agent.', { 'name!': text, 'model_name!': text, ...agent, skill_ids: texts.nullable(), folder_id: text.nullable(), is_active: flag, agent_id: text.nullable() }, { check: 'list_agents' }],
  retrieve_agent: ['GET /agents/{agent_id}', 'get one agent.'],
  update_agent: ['PATCH /agents/{agent_id}', 'change an agent. tools and resources are replaced whole, and is_active false retires it for good.', { name: text.nullable(), model_name: text.nullable(), ...agent, tools: objects.nullable(), resources: objects.nullable(), is_active: flag.nullable() }, { check: 'retrieve_agent' }],
  list_agent_versions: ['GET /agents/{agent_id}/versions', "list an agent's versions, newest first.", paging],
  retrieve_agent_version: ['GET /agents/{agent_id}/versions/{version_id}', 'get one version of an agent, with what it changed.'],
  update_agent_skills: ['PATCH /agents/{agent_id}/skills', 'attach skills to an agent, or detach them.', { attach: texts, detach: texts }, { check: 'retrieve_agent' }],
  list_agent_mcp_servers: ['GET /agents/{agent_id}/mcp-servers', "list an agent's MCP servers."],
  attach_agent_mcp_server: ['PUT /agents/{agent_id}/mcp-servers/{server_id}', 'attach an MCP server to an agent, or change its settings, which go in payload.', {}, { isOpen: true, check: 'list_agent_mcp_servers' }],
  detach_agent_mcp_server: ['DELETE /agents/{agent_id}/mcp-servers/{server_id}', 'detach an MCP server from an agent.', {}, { check: 'list_agent_mcp_servers' }],

  create_chat_completion: ['POST /chat/completions', 'have a model answer a chat, which spends credits.', { 'model!': text, 'messages!': objects, stream: noStream, temperature: z.number(), max_completion_tokens: z.int(), modalities: z.array(oneOf('text image')), image_config: jsonObject, response_format: jsonObject, tools: objects, tool_choice: z.union([text, jsonObject]), provider: jsonObject }, { isStreamHost: true }],
  list_models: ['GET /models', 'list the models on offer.', team],
  route_model: ['POST /models/route', 'have a model chosen for an input, which spends credits.', { 'input!': content, ...team, models: texts.min(1).max(50), history: z.array(closedObject({ 'role!': oneOf('user assistant'), 'content!': content, model: text.max(200) })).max(20), agent: closedObject({ name: text.max(200), description: text.max(2000), system_prompt: text.max(20_000) }) }],

  list_sessions: ['GET /agents/{agent_id}/sessions', "list an agent's sessions, without messages.", { search: text, sort_order: text, type: text, creator_user_id: text, trigger_id: text, state: oneOf('processing completed failed queued idle'), ...paging }],
  create_session: ['POST /agents/{agent_id}/sessions', 'start a session with an agent; with input it spends credits.', { input: text, session_id: text, name, metadata: jsonObject, stream: noStream }, { ...SESSION, check: 'list_sessions' }],
  retrieve_session: ['GET /sessions/{session_id}', "get a session's state, messages and pending_approvals.", {}, { waits: true }],
  rename_session: ['PATCH /sessions/{session_id}', 'rename a session.', { 'name!': name }, { check: 'retrieve_session' }],
  send_message: ['POST /sessions/{session_id}/messages', "start a session's next turn, which spends credits.", { 'input!': text, stream: noStream, attachments: z.array(object({ 'file_name!': text, media_type: text.nullable() })).max(10) }, SESSION],
  cancel_session: ['POST /sessions/{session_id}/cancel', "stop a session's turn.", {}, { check: 'retrieve_session' }],
  upload_session_file: ['POST /sessions/{session_id}/files', "store a file for a session's messages to attach.", { 'file_name!': text, 'file_content!': base64, media_type: text }, { upload: 'base64', check: 'retrieve_session' }],
  resolve_session_approvals: ['POST /sessions/{session_id}/approvals', "answer a paused session's asks, in order.", { 'approval_responses!': answers }, SESSION],
  list_queued_messages: ['GET /sessions/{session_id}/queue', "list a session's queued messages."],
  queue_session_message: ['POST /sessions/{session_id}/queue', 'queue a message to run after the present turn.', { 'input!': text }, { ...QUEUE, waits: true }],
  update_queued_message: ['PATCH /sessions/{session_id}/queue/{queued_message_id}', "replace a queued message's text.", { 'input!': text }, QUEUE],
  delete_queued_message: ['DELETE /sessions/{session_id}/queue/{queued_message_id}', 'take a message out of the queue.', {}, QUEUE],
  send_queued_message: ['POST /sessions/{session_id}/queue/{queued_message_id}/send', 'stop the present turn and send a queued message now.', {}, SESSION],

  list_mcp_servers: ['GET /mcp/servers', 'list MCP servers and whether each is connected.', team],
  retrieve_mcp_server: ['GET /mcp/servers/{server_id}', 'get one MCP server.', team],
  list_mcp_server_tools: ['GET /mcp/servers/{server_id}/tools', "list a connected MCP server's tools.", team],
  list_mcp_server_resources: ['GET /mcp/servers/{server_id}/resources', "list an MCP server's resources.", { ...team, cursor: text }],
  read_mcp_server_resource: ['GET /mcp/servers/{server_id}/resources/read', "read one of an MCP server's resources.", { 'uri!': text, ...team }],
  list_mcp_server_prompts: ['GET /mcp/servers/{server_id}/prompts', "list an MCP server's prompts.", team],
  get_mcp_server_prompt: ['POST /mcp/servers/{server_id}/prompts/get', "get one of an MCP server's prompts, filled in.", { 'name!': text, ...team, arguments: jsonObject }, { isRead: true }],
  call_mcp_tools: ['POST /mcp/tools/call', 'call up to five tools of connected MCP servers at once, with real effects.', { 'calls!': z.array(object({ 'server_id!': text, 'tool_name!': text, ref: text.nullable(), arguments: jsonObject })).min(1).max(5), team_id: text.nullable() }, { check: 'a reading tool of the same MCP server' }],

  search_brain: ['POST /brain/search', 'search the knowledge sources, which spends credits.', { 'query!': text, limit: between(1, 50), source_type: z.array(oneOf('notion google_drive slack github confluence direct_file_uploads gumloop_artifacts')).min(1).nullable() }],
  list_brain_sources: ['GET /brain/sources', 'list knowledge sources.', { source_type: text, ...team, scope: brainScope, ...paging }],
  create_brain_source: ['POST /brain/sources', 'create a knowledge source.', { 'name!': text.min(1).max(200), ...team, source_type: text, scope: brainScope, require_approval: flag }, { check: 'list_brain_sources' }],
  get_brain_source: ['GET /brain/sources/{source_id}', 'get one knowledge source.'],
  delete_brain_source: ['DELETE /brain/sources/{source_id}', 'delete a knowledge source.', {}, { check: 'get_brain_source' }],
  list_brain_files: ['GET /brain/sources/{source_id}/files', "list a knowledge source's files.", paging],
  upload_brain_files: ['POST /brain/sources/{source_id}/files', 'upload files to a knowledge source.', { 'files!': paths.max(25) }, { upload: 'multipart', check: 'list_brain_files' }],
  delete_brain_file: ['DELETE /brain/sources/{source_id}/files/{file_id}', "delete one of a knowledge source's files.", {}, { check: 'list_brain_files' }],
  get_brain_source_estimate: ['GET /brain/sources/{source_id}/estimate', "get a knowledge source's estimate."],
  approve_brain_source: ['POST /brain/sources/{source_id}/approve', 'approve a knowledge source that waits for it.', {}, { check: 'get_brain_source' }],

  list_skills: ['GET /skills', 'list skills.', { ...team, search_query: text, creator_user_id: text, related_server_id: text, agent_id: text, unused: text, sort_order: oneOf('newest popular most_used'), ...paging }],
  create_skill: ['POST /skills', 'create a skill from a .md, .zip or .skill file that holds SKILL.md.', { 'files!': paths, ...team }, { upload: 'multipart', check: 'list_skills' }],
  update_skill: ['PATCH /skills/{skill_id}', "replace a skill's files.", { 'files!': paths }, { upload: 'multipart', check: 'list_skills' }],
  delete_skill: ['DELETE /skills/{skill_id}', 'delete a skill.', {}, { check: 'list_skills' }],
  download_skill_file: ['GET /skills/{skill_id}/download', "get a signed link to a skill's ZIP.", { version_id: text }, download],
  list_artifacts: ['GET /agents/{agent_id}/artifacts', 'list the files that an agent has made.', { session_id: text, search_query: text, sort_order: text, ...paging }],
  download_artifact_file: ['GET /artifacts/{artifact_id}/download', "get a signed link to an artifact's file.", { version_id: text }, download],
  list_browser_profiles: ['GET /browser-profiles', 'list browser profiles.', team],
  import_browser_profile_cookies: ['POST /browser-profiles/{profile_id}/cookies', 'add cookies to a browser profile. Pass them in payload_file, since they are secrets.', { 'cookies!': objects.min(1), ...team, url: text.max(2048) }, { check: 'list_browser_profiles' }],

  list_evaluations: ['GET /agents/{agent_id}/evaluations', "list the evaluations of an agent's sessions.", { organization_evaluation_id: text, ...results }],
  run_evaluations: ['POST /agents/{agent_id}/evaluations/run', "evaluate some of an agent's sessions.", grading, { check: 'list_evaluations' }],
  get_evaluation_metrics: ['GET /agents/{agent_id}/evaluations/metrics', "get the totals of an agent's evaluations.", days],
  retrieve_evaluation: ['GET /agents/{agent_id}/evaluations/{evaluation_id}', 'get one evaluation of a session.'],
  get_evaluation_config: ['GET /agents/{agent_id}/evaluation-config', "get how an agent's sessions are evaluated."],
  update_evaluation_config: ['PATCH /agents/{agent_id}/evaluation-config', "change how an agent's sessions are evaluated.", { model_name: text, enabled: flag, include_auto_tags: flag, criteria: z.array(object({ name: text, prompt: text, ...criterion })).max(30), tags: z.array(object({ name: text, description: text })).max(50), data_points: z.array(object({ name: text, ...dataPoint })).max(40), sentiment: object({ description: text, enabled: flag, affects_grade: flag }) }, { check: 'get_evaluation_config' }],

  get_evaluation_options: ['GET /evaluation-options', "get the choices for an organization's evaluations."],
  list_organization_evaluations: ['GET /evaluations', "list an organization's evaluations.", { 'organization_id!': text, ...paging }],
  create_organization_evaluation: ['POST /evaluations', 'create an evaluation for an organization.', { 'organization_id!': text, 'name!': name, scope: oneOf('organization'), ...evaluation }, { check: 'list_organization_evaluations' }],
  get_organization_evaluation: ['GET /evaluations/{evaluation_id}', "get one of an organization's evaluations."],
  update_organization_evaluation: ['PATCH /evaluations/{evaluation_id}', "change an organization's evaluation.", { name, ...evaluation }, { check: 'get_organization_evaluation' }],
  delete_organization_evaluation: ['DELETE /evaluations/{evaluation_id}', "delete an organization's evaluation.", {}, { check: 'get_organization_evaluation' }],
  set_organization_evaluation_targets: ['PUT /evaluations/{evaluation_id}/targets', 'set whose sessions an evaluation covers.', { 'targets!': z.array(object({ 'type!': oneOf('organization team user agent'), id: text })).max(1000) }, { check: 'get_organization_evaluation' }],
  run_organization_evaluation: ['POST /evaluations/{evaluation_id}/run', "run an organization's evaluation on some sessions.", grading, { check: 'list_organization_evaluation_results' }],
  list_organization_evaluation_results: ['GET /evaluations/{evaluation_id}/results', "list the results of an organization's evaluation.", { agent_id: text, ...results }],
  get_organization_evaluation_result: ['GET /evaluations/{evaluation_id}/results/{result_id}', "get one result of an organization's evaluation."],
  get_organization_evaluation_metrics: ['GET /evaluations/{evaluation_id}/metrics', "get the totals of an organization's evaluation.", days],
};

/** Every operation of hosted Gumloop's API, by name. */
export const HOSTED: ReadonlyMap<string, HostedOperation> = new Map(
  Object.entries(TABLE).map(([key, row]) => [key, hostedOperation(key, row)]),
);
