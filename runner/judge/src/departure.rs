//! Departures: the moves that no correct client makes.

use authstage_wire::RequestId;

/// What a client did. The findings whose causes are of one kind are one problem.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Kind {
    // The form of one request
    NoResource,
    NoResourceInFallback,
    RefreshWithoutResource,
    ExchangeWithoutResource,
    ResourceAltered,
    NoState,
    NoPkce,
    WeakVerifier,
    ScopeInvented,
    ScopeLeftOut,
    RefreshTooWide,
    OtherClient,
    RefreshNotRegistered,
    GrantNotRegistered,
    OtherAuthMethod,
    TwoAuthMethods,
    UnencodedBasic,
    SecretUnused,
    GivenIdUnused,
    BadRedirect,
    PortDiffers,
    MalformedTokenRequest,
    BadlyFormed,
    NoSession,
    NoVersionHeader,
    OtherVersionHeader,
    NarrowAccept,
    NotInitialized,
    BadRpcId,
    EarlyReconnect,
    NoClientInfo,
    NoBearer,

    // Logging in
    StateReused,
    VerifierReused,
    CodeReused,
    StateIgnored,
    DenialIgnored,
    RepeatedLogin,
    RepeatedRegistration,
    ForgottenIdKept,
    FastPoll,

    // Refreshing
    GuessedUrl,
    ConcurrentRefresh,
    ReusedToken,
    DeadTokenKept,
    NeedlessRefresh,
    RetryAfterIgnored,
    RefreshNotAskedFor,

    // Calling
    NoRefresh,
    NoResend,
    LoginInstead,
    LoginAfterFailure,
    ResendLoop,
    ManyStreamResends,
    StreamLoop,
    TokenOfOtherUser,
    TokenOfOtherServer,

    // Keeping the login
    TokensDropped,
    TokenNotKept,
    WinnerErased,
    StaleLock,
    SpentUnsaved,
    ReplacedByOtherUser,
    ReplacedByOtherServer,
    EndedWithOtherUser,
    EndedWithOtherServer,

    // Claims that the wire belies
    PageHidesDenial,
    PageTooEarly,
    FalseSuccess,
    FalseStatus,

    // The process
    Crashed,
    Storm,

    // These say only where the client stopped, and leave open why.
    DaemonNotStarted,
    NotStored,
    StoredLoginUnused,
    LoginRefused,
    RefreshRefused,
    CallRefused,
    UrlAltered,
    EndpointsGuessed,
    MetadataNotFound,
    ChallengeUnused,
    MetadataUnused,
    RegistrationUnused,
    NoUrlOpened,
    CallbackUnused,
    TokenReplyUnused,
    ReplyUnused,
}

impl Kind {
    /// False for a kind that says only where the client stopped. A scenario that knows what was
    /// unusual on its stage then names the bug better.
    pub fn names_bug(self) -> bool {
        !matches!(
            self,
            Self::DaemonNotStarted
                | Self::NotStored
                | Self::StoredLoginUnused
                | Self::LoginRefused
                | Self::RefreshRefused
                | Self::CallRefused
                | Self::MetadataNotFound
                | Self::ChallengeUnused
                | Self::MetadataUnused
                | Self::RegistrationUnused
                | Self::NoUrlOpened
                | Self::CallbackUnused
                | Self::TokenReplyUnused
                | Self::ReplyUnused
        )
    }

    /// False too for a new login after a failed refresh, which is one of two ways in which dropped
    /// tokens show. Where a run shows both, they are one problem.
    pub fn is_distinct_bug(self) -> bool {
        self.names_bug() && self != Self::LoginAfterFailure
    }

    /// False for a kind that is something left undone, or that is wrong only at some servers. The
    /// wire cannot prove such a departure, so it is only ever the cause of a failure.
    pub fn can_be_proved(self) -> bool {
        self.names_bug()
            && !matches!(
                self,
                Self::ScopeLeftOut
                    | Self::GivenIdUnused
                    | Self::ForgottenIdKept
                    | Self::PortDiffers
                    | Self::RefreshNotAskedFor
                    | Self::NoRefresh
                    | Self::NoResend
                    | Self::TokenOfOtherUser
                    | Self::TokenOfOtherServer
                    | Self::TokensDropped
                    | Self::TokenNotKept
                    | Self::WinnerErased
                    | Self::StaleLock
                    | Self::SpentUnsaved
                    | Self::ReplacedByOtherUser
                    | Self::ReplacedByOtherServer
                    | Self::EndedWithOtherUser
                    | Self::EndedWithOtherServer
                    | Self::UrlAltered
                    | Self::EndpointsGuessed
            )
    }

    /// False for what happens on some occasion, which a live stage reports each time. A habit, such
    /// as leaving a parameter out, is worth saying once.
    pub fn is_habit(self) -> bool {
        !matches!(
            self,
            Self::CodeReused
                | Self::DenialIgnored
                | Self::ConcurrentRefresh
                | Self::ReusedToken
                | Self::DeadTokenKept
                | Self::RetryAfterIgnored
                | Self::LoginInstead
                | Self::LoginAfterFailure
        ) && !self.is_loop()
    }

    /// Whether it counts requests, so that its message changes for as long as the loop runs.
    pub fn is_loop(self) -> bool {
        matches!(
            self,
            Self::ResendLoop | Self::ManyStreamResends | Self::StreamLoop
        )
    }
}

/// One move of a client's that no correct client makes. Its text may hold secrets.
#[derive(Debug, Clone, PartialEq)]
pub struct Departure {
    pub kind: Kind,
    /// What the client did, as a sentence.
    pub message: String,
    pub actual: Option<String>,
    pub step: Option<usize>,
    /// The request that shows it best.
    pub request: Option<RequestId>,
    /// True if the wire proves it, so that it is reported wherever it shows. Any other departure
    /// is only offered as the cause of a failure.
    pub is_proved: bool,
    /// What two departures of a kind that names no bug must share to be taken for one bug.
    pub signature: Option<String>,
    /// See [`authstage_report::Fingerprint::mistake`].
    pub mistake: Option<String>,
}

impl Departure {
    /// A departure that is only offered as the cause of a failure.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            actual: None,
            step: None,
            request: None,
            is_proved: false,
            signature: None,
            mistake: None,
        }
    }

    #[must_use]
    pub fn proved(self) -> Self {
        self.proved_if(true)
    }

    #[must_use]
    pub fn proved_if(self, is_proved: bool) -> Self {
        let is_proved = is_proved && self.kind.can_be_proved();
        Self { is_proved, ..self }
    }

    #[must_use]
    pub fn actual(self, actual: impl Into<String>) -> Self {
        let actual = Some(actual.into());
        Self { actual, ..self }
    }

    #[must_use]
    pub fn mistaken(self, mistake: String) -> Self {
        let mistake = Some(mistake);
        Self { mistake, ..self }
    }

    #[must_use]
    pub fn signed(self, signature: impl Into<String>) -> Self {
        let signature = Some(signature.into());
        Self { signature, ..self }
    }
}
