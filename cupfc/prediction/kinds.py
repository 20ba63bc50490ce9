"""The predictor for each kind of response."""

from cupfc.prediction.means import MeanPredictor
from cupfc.prediction.predictor import Predictor
from cupfc.prediction.probabilities import ProbabilityPredictor
from cupfc.prediction.several import SeveralPredictor
from cupfc.prediction.survival import SurvivalPredictor

# By what a response says is to be predicted
PREDICTORS: dict[str, type[Predictor]] = {
    "mean": MeanPredictor,
    "probabilities": ProbabilityPredictor,
    "means": SeveralPredictor,
    "survival": SurvivalPredictor,
}
