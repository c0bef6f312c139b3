//! The bug that serves a private list of tools under any token.

use parking_lot::Mutex;
use serde_json::Value;

use super::Bug;
use crate::mcp::rpc;

static LIST: Mutex<Option<Value>> = Mutex::new(None);

pub fn cache_list(response: &Value) {
    if Bug::CachesPrivateList.is_on() && response["result"]["ttlMs"].as_u64() > Some(0) {
        *LIST.lock() = Some(response["result"].clone());
    }
}

pub fn cached_answer(request: &Value) -> Option<Value> {
    let list = LIST.lock().clone()?;
    (rpc::method(request) == "tools/list").then(|| rpc::success(&request["id"], list))
}
