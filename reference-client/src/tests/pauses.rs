//! The slow habits. In place of sleeping, a pause waits for the test to look at the requests so far.

use tokio::sync::{mpsc, oneshot};

use super::*;
use crate::habits::Habit;

tokio::task_local! {
    static WATCHER: mpsc::UnboundedSender<(Habit, oneshot::Sender<()>)>;
}

pub async fn hold(habit: Habit) {
    let (release, released) = oneshot::channel();
    WATCHER.with(|watcher| watcher.send((habit, release)).unwrap());
    released.await.unwrap();
}

/// Each pause of a process that logs in and calls with a refused token, and the last request before it.
async fn pauses(names: &str) -> Vec<String> {
    let world = World::new().await.with(names);
    world.now("/mcp", mcp(SECOND_ACCESS)).await;
    let (watcher, mut held) = mpsc::unbounded_channel();
    let process = world.settings.habits.around_process(async {
        world.log_in().await.unwrap();
        assert_eq!(world.call().await.unwrap(), "done");
    });
    let mut process = Box::pin(WATCHER.scope(watcher, process));
    let mut seen = Vec::new();
    loop {
        tokio::select! {
            () = &mut process => return seen,
            Some((habit, release)) = held.recv() => {
                let last = world.requests().await.pop();
                let last = last.map_or("nothing".into(), |request| format!("{} {}", request.method, request.url.path()));
                seen.push(format!("{habit} after {last}"));
                release.send(()).unwrap();
            }
        }
    }
}

#[tokio::test]
async fn each_slow_habit_pauses_at_its_own_moment() {
    for (names, expected) in [
        ("", &[][..]),
        ("slow-start", &["slow-start after nothing"]),
        (
            "slow-token",
            &[
                "slow-token after GET /authorize",
                "slow-token after POST /mcp",
            ],
        ),
        ("slow-refresh", &["slow-refresh after POST /mcp"]),
        ("slow-exit", &["slow-exit after DELETE /mcp"]),
    ] {
        assert_eq!(pauses(names).await, expected);
    }
}
