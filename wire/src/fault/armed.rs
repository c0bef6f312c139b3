//! The faults that are in force, and the state that each keeps.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::placeholder::{Fill, Values};
use crate::{Actor, Endpoint, Exchange, Fault, FaultId, Hold, Pattern, Request, Table};

const DEFAULT_CAP: Duration = Duration::from_secs(2);

/// The faults of one stage. Clones share one set.
#[derive(Clone, Default)]
pub struct Faults(Arc<RwLock<Set>>);

struct Set {
    armed: Vec<Arc<Armed>>,
    /// Kept past disarming, and counted on by requests that are still under way.
    fired: Table<FaultId, Arc<AtomicU32>>,
    next_id: u32,
    cap: Duration,
    placeholders: Values,
}

impl Default for Set {
    fn default() -> Self {
        Self {
            armed: Vec::new(),
            fired: Table::new(10_000),
            next_id: 1,
            cap: DEFAULT_CAP,
            placeholders: Values::default(),
        }
    }
}

impl Faults {
    /// Puts a fault in force. [`Fault::check`] says beforehand whether it makes sense.
    pub fn arm(&self, fault: Fault) -> FaultId {
        let mut set = self.0.write();
        let id = FaultId(set.next_id);
        set.next_id += 1;
        let fired = Arc::<AtomicU32>::default();
        set.fired.insert(id, fired.clone());
        let until = fault.hold.as_ref().and_then(|hold| hold.until.as_ref());
        let until = until.map(|until| set.placeholders.fill_pattern(until));
        let on = set.placeholders.fill_pattern(&fault.on.pattern);
        set.armed.push(Arc::new(Armed {
            id,
            on,
            until,
            description: fault.describe(),
            fault,
            fired,
            matches: Mutex::new((0, Table::new(64))),
            gathered: watch::Sender::new(0),
            answers: watch::Sender::new(0),
            gatherings_ended: watch::Sender::new(()),
            timed: Arc::default(),
            gathering: Arc::default(),
            disarmed: CancellationToken::new(),
        }));
        id
    }

    /// Ends a fault, and lets go of the requests that it holds.
    pub fn disarm(&self, id: FaultId) {
        self.disarm_where(|armed| armed.id == id);
    }

    /// Disarms every fault.
    pub fn clear(&self) {
        self.disarm_where(|_| true);
    }

    fn disarm_where(&self, chosen: impl Fn(&Armed) -> bool) {
        let mut set = self.0.write();
        for armed in set.armed.extract_if(.., |armed| chosen(armed)) {
            armed.disarmed.cancel();
        }
    }

    /// How often a fault has fired, whether or not it is still armed.
    pub fn fired(&self, id: FaultId) -> u32 {
        let set = self.0.read();
        let count = set.fired.get(&id);
        count.map_or(0, |count| count.load(Ordering::SeqCst))
    }

    /// The faults in force, in the order armed.
    pub fn armed(&self) -> Vec<(FaultId, Fault)> {
        let set = self.0.read();
        let armed = set.armed.iter();
        armed.map(|it| (it.id, it.fault.clone())).collect()
    }

    /// Sets how long a `together` or `until` hold may last. It starts at two seconds.
    pub fn set_cap(&self, cap: Duration) {
        self.0.write().cap = cap;
    }

    /// How many requests are being held that will be answered without the client's hanging up.
    pub fn holds(&self) -> Holds {
        let set = self.0.read();
        let count = |holders: fn(&Armed) -> &Arc<()>| {
            set.armed
                .iter()
                .map(|it| Arc::strong_count(holders(it)) - 1)
                .sum()
        };
        Holds {
            timed: count(|armed| &armed.timed),
            gathering: count(|armed| &armed.gathering),
        }
    }

    /// Ends the `together` and `until` holds that are under way, as their cap would.
    pub fn end_gatherings(&self) {
        for armed in &self.0.read().armed {
            armed.gatherings_ended.send_replace(());
        }
    }

    pub(crate) fn set_placeholder(&self, name: &str, value: &str) {
        let mut set = self.0.write();
        set.placeholders.0.insert(name.into(), value.into());
    }

    pub(crate) fn placeholders(&self) -> Values {
        self.0.read().placeholders.clone()
    }

    pub(crate) fn cap(&self) -> Duration {
        self.0.read().cap
    }

    /// The faults whose pattern matches a request, not yet counted against `nth`.
    pub(crate) fn matching(&self, actor: Actor, request: &Request) -> Vec<Arc<Armed>> {
        let is_probe = request.endpoint == Endpoint::Mcp && request.bearer.is_none();
        let set = self.0.read();
        let matching = set.armed.iter().filter(|armed| {
            let pattern = &armed.on;
            !(is_probe && pattern.authenticated.is_none())
                && pattern.matches_request(actor, request)
        });
        matching.cloned().collect()
    }

    /// Wakes the holds that wait for an exchange like this one, which is built only if one might.
    pub(crate) fn answered(&self, exchange: impl FnOnce() -> Exchange) {
        let set = self.0.read();
        let mut waiting = (set.armed.iter())
            .filter_map(|armed| Some((armed, armed.until.as_ref()?)))
            .peekable();
        if waiting.peek().is_some() {
            let exchange = exchange();
            for (armed, _) in waiting.filter(|(_, until)| until.matches(&exchange)) {
                armed.answers.send_modify(|count| *count += 1);
            }
        }
    }
}

/// How many requests the faults are holding, by what they wait for.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Holds {
    /// For a set time.
    pub timed: usize,
    /// For another request.
    pub gathering: usize,
}

pub(crate) struct Armed {
    pub id: FaultId,
    pub fault: Fault,
    pub description: String,
    pub disarmed: CancellationToken,
    /// The fault's two patterns, with their placeholders filled in.
    on: Pattern,
    until: Option<Pattern>,
    fired: Arc<AtomicU32>,
    /// How many requests have matched, and whether the fault fired on each authorization URL.
    matches: Mutex<(u32, Table<String, bool>)>,
    /// How many requests have reached a `together` hold.
    gathered: watch::Sender<u32>,
    /// How many requests like `until` have been answered.
    answers: watch::Sender<u64>,
    gatherings_ended: watch::Sender<()>,
    /// Each request in a hold of that kind has a clone.
    timed: Arc<()>,
    gathering: Arc<()>,
}

impl Armed {
    /// Counts a matching request, and says whether the fault fires on it.
    pub fn takes(&self, request: &Request) -> bool {
        let (count, urls) = &mut *self.matches.lock();
        let url = (request.endpoint == Endpoint::Authorize).then(|| request.url.as_str());
        if let Some(&fired) = url.and_then(|url| urls.get(url)) {
            return fired;
        }
        *count = count.saturating_add(1);
        let on = &self.fault.on;
        let fires = on.nth.is_none_or(|nth| *count == nth)
            && on.from.is_none_or(|from| *count >= from)
            && on.to.is_none_or(|to| *count <= to);
        if let Some(url) = url {
            urls.insert(url.to_owned(), fires);
        }
        self.fired.fetch_add(u32::from(fires), Ordering::SeqCst);
        fires
    }

    /// The status that the reply must have for the fault to fire.
    pub fn if_status(&self) -> Option<u16> {
        self.fault.patch.as_ref()?.if_status
    }

    /// Taken when a request arrives, so that `until` looks only at later answers.
    pub fn answers_so_far(&self) -> u64 {
        *self.answers.borrow()
    }

    pub async fn hold(&self, hold: &Hold, answers_on_arrival: u64, cap: Duration) {
        let wait = async {
            if let Some(wanted) = hold.together {
                self.gathered.send_modify(|n| *n = n.saturating_add(1));
                let mut gathered = self.gathered.subscribe();
                self.gather(gathered.wait_for(|n| *n >= wanted), cap).await;
                // A client that takes turns pays the cap only once.
                self.gathered.send_modify(|n| *n = wanted.max(*n));
            }
            if hold.until.is_some() {
                let mut answers = self.answers.subscribe();
                let answered = answers.wait_for(|n| *n > answers_on_arrival);
                self.gather(answered, cap).await;
            }
            match hold.ms {
                Some(ms) => {
                    let _counted = self.timed.clone();
                    tokio::time::sleep(Duration::from_millis(ms)).await;
                }
                None if hold.together.is_some() || hold.until.is_some() => {}
                None => std::future::pending().await,
            }
        };
        self.disarmed.run_until_cancelled(wait).await;
    }

    async fn gather(&self, other_request: impl Future, cap: Duration) {
        let (_counted, mut ended) = (self.gathering.clone(), self.gatherings_ended.subscribe());
        tokio::select! {
            _ = tokio::time::timeout(cap, other_request) => {}
            _ = ended.changed() => {}
        }
    }
}
