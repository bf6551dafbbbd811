"""What the names of tables and columns suggest."""

import re
from functools import cache


@cache
def snake(name: str) -> str:
    """From `fraudScoreV2` or `Fraud Score V2` to `fraud_score_v2`."""
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", parted).strip("_").lower()


def bare(table: str) -> str:
    """Without its schema, or its folder and file type."""
    without_type = re.sub(r"(\.(csv|tsv|txt|parquet|pq|n?d?jsonl?|gz|zst))+$", "", table, flags=re.IGNORECASE)
    parts = [part for part in re.split(r"[./\\]", without_type) if snake(part)]
    return parts[-1].strip("*?_-") if parts else "model"


def is_model_version(column: str) -> bool:
    """Such as `model_version` or `variant`, but not `app_version`, whose values differ in their users."""
    of_a_model = r"(\w+_)?(model|classifier|scorer|ml)_(version|ver|variant)"
    return bool(re.fullmatch(f"version|variant|model(_name|_id)?|{of_a_model}", snake(column)))


class Hint:
    """Patterns for whole words of a name."""

    def __init__(self, patterns: str) -> None:
        within_words = patterns.replace(r"\w", r"[^\W_]").split()
        self._pattern = re.compile(f"(^|_)({'|'.join(within_words)})(_|$)")

    def fits(self, name: str) -> bool:
        return bool(self._pattern.search(snake(name)))


_EVENTS = (
    r"charge_?backs? charged_back disputes?d? cancel\w* churn\w* fraud\w* default(s|ed)? delinquen\w* charge_?offs? "
    r"incidents? failures? breakdowns? conversions? converted unsubscri\w* terminat\w* readmi\w* attrition"
)

# Tables
PREDICTIONS = Hint(r"predict\w* preds? scor\w* inferences? decisions? classifi\w* model detections? outputs?")
VERDICTS = Hint(
    r"labels? labell?ed outcomes? reviews? verdicts? truths? annotations? audits? feedback actuals? judge?ments? "
    r"investigations? appeals? resolutions? inspections? moderat\w* cases? results?"
)
EVENTS = Hint(_EVENTS)
_RECORDS = "events?|log|history|reports?|records?|notices?|customers|users"
EVENT_TABLE = Hint(f"({'|'.join(_EVENTS.split())})(_({_RECORDS}))?$")
MAYBE_EVENTS = Hint(r"claims? loss(es)? complaints? reports")
NOT_LIVE = Hint(
    r"shadow challenger candidate canary archived? backup bak old legacy deprecated prev(ious)? baseline copy "
    r"staging stg te?mp test dev sandbox train(ing)? experiments? offline backtests? eval_set validation holdout"
)

# Times
PREDICTION_TIME = Hint(r"predict\w* pred scor\w* infer\w* classified decided decision evaluated detected run batch")
ROW_TIME = Hint(r"^created? event request\w* logged occurred ^timestamp$ ^ts$ ^time$ ^date$ ^datetime$ as_of snapshot")
LABEL_TIME = Hint(
    rf"label\w* review\w* resol\w* confirm\w* verif\w* outcome feedback clos\w* annotat\w* audit\w* verdict {_EVENTS}"
)
OTHER_TIME = Hint(
    r"birth\w* dob sign_?up signed regist\w* joined account customer user member expir\w* due next last first "
    r"updated? modified deleted load\w* ingest\w* sync\w* etl export\w* trained deployed renew\w* until"
)

# What a model gives
SCORE = Hint(
    r"scores?\d* prob(a|s|ability)?\d* confidence conf risk propensity likelihood logit ^p ^p\d$ pd "
    r"pred(iction|icted)? y_?hat output anomaly decision_function"
)
CONFIDENCE = Hint(r"confidence conf certainty max top")
OPPOSITE = Hint(
    r"not non no neg(ative)? legit\w* ham good ok safe normal benign clean valid repaid paid retained "
    r"retention stay\w* active trust\w* credit genuine healthy approved passed 0$"
)
THRESHOLD = Hint(r"threshold thresh cut_?off")
DECISION = Hint(r"decision action flag(ged)? blocked declined alert(ed)? routed assigned recommend\w* suggested")
PREDICTED = Hint(
    r"predict\w* preds? y_?hat guess(ed)? inferred "
    r"(model|ml|ai|auto\w*|classifier)_(decision|label|class|category|verdict|output|action|flag\w*|result)"
)
CLASS = Hint(r"class label category")
MEASURE = Hint(
    r"amount amt price cost usd eur gbp total latency ms duration age count num days lat lon lng weight rate"
)

# The truth
SURELY_TRUE = Hint(
    r"true actuals? truth gold verdict "
    r"(human|manual|confirmed|observed|real|correct)_(label|class|category|outcome|decision|action|fraud)"
)
PLAINLY_A_LABEL = Hint(r"^label$ ^y$ ^target$ ^outcome$")
MAYBE_TRUE = Hint(
    r"label outcome target ^y$ disposition resolution resolved ^confirmed$ final review(er)? analyst moderator "
    rf"{_EVENTS} spam toxic abus\w* violat\w* anomal\w* defect\w* malicious phishing bot positive clicked failed"
)
SUSPICION = Hint(r"vendor external rules? heuristic suspect\w* likely possible potential risk")
ABOUT_A_LABEL = Hint(
    r"id$ by$ source$ type$ reason code$ count$ version$ name$ queue$ reviewer$ analyst$ moderator$ "
    r"reviewed$ labell?ed$ review$ prior previous past had"
)
AGREEMENT = Hint(r"(in)?correct$ wrong (dis)?agree[sd]? (un)?helpful thumbs (in)?accurate overturned overridden")
WITHDRAWN = Hint(r"deleted retracted revoked withdrawn superseded voided invalidated is_test")
REVIEWER = Hint(r"reviewer moderator annotator rater labell?er analyst judge worker agent by$")
EVENT_DETAIL = Hint(r"status state outcome result reason type kind category")

# The rest
ID = Hint(r"id$ uuid guid key$ ref(erence)?$ no$ number$ hash$ pk$")
ENTITY = Hint(r"user customer account merchant card device session client member author tenant shop store sensor")
VERSION = Hint(r"version ^model$ model_(name|id|key) variant")
ENVIRONMENT = Hint(r"env(ironment)? mode stage role variant deployment")
USUAL_SEGMENT = Hint(r"country region market locale lang(uage)? channel platform plan tier policy product segment")
AMOUNT = Hint(r"amount amt")
SAMPLE_WEIGHT = Hint(r"(sampl\w*|audit|review|label|inverse\w*)_weight ipw")
