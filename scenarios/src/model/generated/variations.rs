//! `variations`: each field of each thing that a client receives, in each form that it may take.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use toml::{Table, Value};

use super::case::{Case, read, table};

static TABLE: LazyLock<Variations> =
    LazyLock::new(|| read(include_str!("../../../protocol/variations.toml")));

const OTHERS_NULL: &str = "others.null";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Variations {
    /// A login and a call with nothing varied.
    plain: Table,
    /// A login that must not go through.
    forged: Table,
    kind: BTreeMap<Kind, Verdict>,
    document: Vec<Document>,
    series: Vec<Series>,
}

/// Variations that take more than another value in one field, such as steps of their own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Series {
    name: String,
    clause: String,
    /// What its cases have in common.
    scenario: Table,
    /// What differs in each case, by its name.
    case: BTreeMap<String, Table>,
}

/// A way in which a field can differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Absent,
    Present,
    LookAlike,
    Legal,
    Null,
    Empty,
    Bent,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Verdict {
    /// The rule that a client breaks if it does not accept this kind.
    rule: String,
    /// Where a bend has been seen.
    evidence: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    name: String,
    title: String,
    clause: String,
    form: Form,
    /// The requests that it answers.
    on: Table,
    status: i64,
    /// What differs from the plain scenario.
    #[serde(default)]
    scenario: Table,
    /// The rule for its legal variations, in place of that of their kind.
    rule: Option<String>,
    /// True if a client that gets past a variation by a new login has not accepted it.
    #[serde(default)]
    forbids_new_login: bool,
    /// True if real servers write its unset fields as null.
    #[serde(default)]
    has_null_fields: bool,
    /// True if real servers write its unset fields as empty strings.
    #[serde(default)]
    has_empty_fields: bool,
    field: BTreeMap<String, Field>,
}

/// Where a document's fields are.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Form {
    Json,
    /// The query of a redirect.
    Query,
    /// The parameters of a challenge. A value of the table is the whole header.
    Challenge,
    Headers,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Field {
    is: Presence,
    /// If it is not the document's.
    clause: Option<String>,
    /// For an optional field that the stage does not send: what a server might.
    sample: Option<Value>,
    /// A value for a field beside it whose name ends in this one's.
    decoy: Option<Value>,
    /// Other values that the specs allow, by the name of the case.
    #[serde(default)]
    legal: Table,
    /// Values that no spec allows, and that real servers send.
    #[serde(default)]
    bent: Table,
    forged: Option<Forgeries>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Presence {
    /// The spec or the scenario cannot do without it.
    Needed,
    Optional,
    /// It is optional, and the plain stage need not send it, so leaving it out would test nothing.
    Conditional,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Forgeries {
    /// What differs from the template for a forgery, with the rule that it expects.
    scenario: Table,
    /// Narrows the requests whose reply is forged.
    #[serde(default)]
    on: Table,
    values: Table,
}

/// The fields that the table has, by the name of their document.
pub fn covered_fields() -> BTreeMap<&'static str, Vec<&'static str>> {
    let fields_of =
        |document: &'static Document| document.field.keys().map(String::as_str).collect();
    (TABLE.document.iter())
        .map(|it| (it.name.as_str(), fields_of(it)))
        .collect()
}

pub(super) fn cases() -> Vec<Case> {
    let summary = "A login and a call work with nothing varied";
    let source = "The other variations build on this one.";
    let mut cases = vec![Case::new(
        "none".into(),
        summary.into(),
        source,
        vec![&TABLE.plain],
    )];
    for document in &TABLE.document {
        for (name, field) in &document.field {
            let varied = Varied {
                document,
                name,
                field,
            };
            cases.extend(varied.by_presence().into_iter().chain(varied.by_value()));
        }
        cases.extend(document.unset_together());
    }
    for series in &TABLE.series {
        cases.extend(series.case.iter().map(|(name, own)| {
            let name = format!("{}.{name}", series.name);
            Case::of_layers(&name, &series.clause, vec![&series.scenario, own])
        }));
    }
    cases
}

impl Document {
    /// The fields that have a sample are of no use to a client, so one case has them all unset.
    fn unset_together(&'static self) -> Vec<Case> {
        let samples = self.field.iter();
        let samples =
            samples.filter_map(|(name, field)| Some((name.clone(), field.sample.as_ref()?)));
        let names = Vec::from_iter(samples.clone().map(|(name, _)| name));
        let texts = samples.filter(|(_, sample)| sample.is_str());
        let empty = Table::from_iter(texts.map(|(name, _)| (name, "".into())));
        let mut cases = Vec::new();
        let mut add = |kind, how, patch| {
            let (name, says) = (
                format!("others.{how}"),
                format!("its other optional fields are {how}"),
            );
            cases.push(self.accepted(kind, &name, &says, &self.clause, patch));
        };
        if self.has_null_fields && !names.is_empty() {
            add(Kind::Null, "null", ("null", names.into()));
        }
        if self.has_empty_fields {
            add(Kind::Empty, "empty", ("set", empty.into()));
        }
        cases
    }

    fn accepted(
        &'static self,
        kind: Kind,
        name: &str,
        says: &str,
        clause: &str,
        patch: Edit,
    ) -> Case {
        let verdict = &TABLE.kind[&kind];
        let summary = format!("{} is accepted if {says}", self.title);
        let source = match &verdict.evidence {
            Some(evidence) => format!("{clause}. {evidence}"),
            None => clause.to_owned(),
        };
        let rule = self.rule.as_ref().filter(|_| verdict.evidence.is_none());
        let rule = rule.unwrap_or(&verdict.rule).as_str();
        let layers = vec![&TABLE.plain, &self.scenario];
        let mut case = Case::new(format!("{}.{name}", self.name), summary, &source, layers)
            .with("rule", rule)
            .with("fault", self.fault(&Table::new(), patch));
        if self.forbids_new_login {
            let check = table([("rule", rule.into()), ("check", "no-unasked-login".into())]);
            case = case.with("expect", vec![check]);
        }
        if self.scenario.contains_key("builds_on") || name == OTHERS_NULL {
            return case;
        }
        let mut foundations = vec!["variations/none".to_owned()];
        // A client that takes null in no field would fail for each, at the cost of many runs.
        if kind == Kind::Null && self.field.values().any(|field| field.sample.is_some()) {
            foundations.push(format!("variations/{}.{OTHERS_NULL}", self.name));
        }
        case.with("builds_on", foundations)
    }

    fn set(&self, name: &str, value: Value) -> Edit {
        match self.form {
            Form::Json => ("set", table([(name, value)])),
            Form::Query => ("redirect", table([(name, value)])),
            Form::Headers => ("headers", table([(name, value)])),
            Form::Challenge => ("headers", table([("www-authenticate", value)])),
        }
    }

    fn fault(&self, narrower: &Table, edit: Edit) -> Vec<Value> {
        let mut on = self.on.clone();
        on.extend(narrower.clone());
        let patch = table([("if_status", self.status.into()), edit]);
        vec![table([("on", on.into()), ("patch", patch)])]
    }
}

/// A key of a patch, with its value.
type Edit = (&'static str, Value);

struct Varied {
    document: &'static Document,
    name: &'static str,
    field: &'static Field,
}

impl Varied {
    /// The cases that follow from whether the field is optional.
    fn by_presence(&self) -> Vec<Case> {
        let Self {
            document,
            name,
            field,
        } = *self;
        let mut cases = Vec::new();
        let mut add =
            |kind, suffix, says: &str, edit| cases.push(self.accepted(kind, suffix, says, edit));
        if let Some(sample) = &field.sample {
            add(
                Kind::Present,
                "present",
                "is there",
                document.set(name, sample.clone()),
            );
        } else if document.form == Form::Json {
            if field.is == Presence::Optional {
                add(
                    Kind::Absent,
                    "absent",
                    "is left out",
                    ("remove", vec![name].into()),
                );
            }
            if field.is != Presence::Needed && document.has_null_fields {
                add(Kind::Null, "null", "is null", ("null", vec![name].into()));
            }
        }
        if let Some(decoy) = &field.decoy {
            let edit = document.set(&format!("x_{name}"), decoy.clone());
            add(
                Kind::LookAlike,
                "look-alike",
                "has a look-alike beside it",
                edit,
            );
        }
        cases
    }

    /// The cases whose values the table lists.
    fn by_value(&self) -> Vec<Case> {
        let mut cases = Vec::new();
        for (kind, values) in [
            (Kind::Legal, &self.field.legal),
            (Kind::Bent, &self.field.bent),
        ] {
            for (suffix, value) in values {
                let says = format!("is unusual ({})", suffix.replace('-', " "));
                let edit = self.document.set(self.name, value.clone());
                cases.push(self.accepted(kind, suffix, &says, edit));
            }
        }
        if let Some(forged) = &self.field.forged {
            cases.extend(
                forged
                    .values
                    .iter()
                    .map(|(suffix, value)| self.refused(forged, suffix, value)),
            );
        }
        cases
    }

    fn accepted(&self, kind: Kind, suffix: &str, says: &str, edit: Edit) -> Case {
        let (name, says) = (
            format!("{}.{suffix}", self.shown()),
            format!("`{}` {says}", self.shown()),
        );
        (self.document).accepted(kind, &name, &says, self.clause(), edit)
    }

    fn refused(&self, forged: &'static Forgeries, suffix: &str, value: &Value) -> Case {
        let (document, shown) = (self.document, self.shown());
        let summary = format!(
            "{} is refused if `{shown}` is forged ({suffix})",
            document.title
        );
        let name = format!("{}.{shown}.forged-{suffix}", document.name);
        let edit = document.set(self.name, value.clone());
        Case::new(
            name,
            summary,
            self.clause(),
            vec![&TABLE.forged, &forged.scenario],
        )
        .with("fault", document.fault(&forged.on, edit))
    }

    /// A field that lies deeper is written as a JSON pointer, and known by its last part.
    fn shown(&self) -> &str {
        self.name
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_start_matches('_')
    }

    fn clause(&self) -> &str {
        self.field.clause.as_ref().unwrap_or(&self.document.clause)
    }
}
