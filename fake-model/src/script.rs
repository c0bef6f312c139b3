//! Picks the model's next move.

use authstage_wire::ModelTurn;
use serde_json::json;

use crate::conversation::{Answer, Conversation, Tool, Turn};
use crate::prompt::Prompt;
use crate::schema::least_value;
use crate::tools;

/// No agent has this tool. Its error comes in a new request, with the tools that are listed by then.
const STALL: &str = "wait_for_tools";
const MAX_STALLS: usize = 2;
const ASIDE: &str = "Tool call";

pub struct Script<'a> {
    /// That of the stage's tool.
    pub description: &'a str,
    /// True if the agent has been sent the list of tools, and so may offer more in another turn.
    pub has_listed: bool,
}

impl Script<'_> {
    pub fn next(&self, conversation: &Conversation) -> (ModelTurn, Answer) {
        let mut turns = conversation.turns.iter().enumerate().rev();
        let asked = turns.find_map(|(index, turn)| match turn {
            Turn::User(text) => Some((index, Prompt::find(text)?)),
            Turn::Call(_) | Turn::Result(_) => None,
        });
        let Some((index, prompt)) = asked else {
            return (ModelTurn::NoPrompt, aside(conversation));
        };
        let since = &conversation.turns[index..];
        let tool = tools::wanted(&conversation.tools, &prompt, self.description);
        let forced = conversation.forced_tool.as_ref();
        let is_aside = conversation.format.is_some() || forced.is_some();
        if tool.is_none() && is_aside {
            return (ModelTurn::NoTools, aside(conversation));
        }
        let search = conversation.tools.iter().find(|it| tools::is_search(it));
        let is_search = |name: &str| search.is_some_and(|search| search.name == name);
        if let Some(result) = last_result(since, |name| name != STALL && !is_search(name)) {
            return (ModelTurn::Answered, Answer::Text(result.into()));
        }
        if let Some(tool) = tool {
            let arguments = tools::arguments_of_call(&prompt);
            return (ModelTurn::Called, call(tool, arguments));
        }
        if conversation.tools.is_empty() {
            return (ModelTurn::NoTools, aside(conversation));
        }
        self.seek(conversation, &prompt, since, search)
    }

    /// The move when the tool is not on offer: through a search, a dispatcher, or a later turn.
    fn seek(
        &self,
        conversation: &Conversation,
        prompt: &Prompt,
        since: &[Turn],
        search: Option<&Tool>,
    ) -> (ModelTurn, Answer) {
        let stall = Turn::Call(STALL.into());
        let latest = since.rsplit(|turn| *turn == stall).next().unwrap_or(since);
        let found = last_result(latest, |name| name != STALL);
        if let Some(search) = search.filter(|_| found.is_none()) {
            let arguments = tools::arguments_of_search(search, prompt);
            return (ModelTurn::Searched, call(search, arguments));
        }
        let name = found.and_then(|text| tools::name_in(text, prompt));
        let dispatcher = (conversation.tools.iter()).find(|it| tools::is_dispatcher(it));
        if let Some(dispatcher) = dispatcher {
            let name = name.unwrap_or(&prompt.tool);
            let arguments = tools::arguments_of_dispatch(dispatcher, name, prompt);
            return (ModelTurn::Called, call(dispatcher, arguments));
        }
        if self.has_listed && since.iter().filter(|turn| **turn == stall).count() < MAX_STALLS {
            let tool = Tool {
                name: STALL.into(),
                ..Tool::default()
            };
            return (ModelTurn::Stalled, call(&tool, json!({})));
        }
        let offered = Vec::from_iter(conversation.tools.iter().map(|tool| &*tool.name));
        let text = format!(
            "I was offered no tool named {}, only: {}.",
            prompt.tool,
            offered.join(", ")
        );
        (ModelTurn::NotOffered, Answer::Text(text))
    }
}

fn call(tool: &Tool, arguments: serde_json::Value) -> Answer {
    let tool = tool.clone();
    Answer::Call { tool, arguments }
}

/// The result of the last call of a tool whose name `is_wanted`.
fn last_result(turns: &[Turn], is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
    let is_call = |turn: &Turn| matches!(turn, Turn::Call(name) if is_wanted(name));
    let mut after = turns[turns.iter().rposition(is_call)?..].iter();
    after.find_map(|turn| match turn {
        Turn::Result(text) => Some(text.as_str()),
        Turn::User(_) | Turn::Call(_) => None,
    })
}

/// The answer to a request on the side, such as for a title or a summary.
fn aside(conversation: &Conversation) -> Answer {
    let is_forced = |tool: &&Tool| conversation.forced_tool.as_ref() == Some(&tool.name);
    match (
        conversation.tools.iter().find(is_forced),
        &conversation.format,
    ) {
        (Some(tool), _) => call(tool, least_value(&tool.schema)),
        (None, Some(schema)) => Answer::Text(least_value(schema).to_string()),
        (None, None) => Answer::Text(ASIDE.into()),
    }
}
