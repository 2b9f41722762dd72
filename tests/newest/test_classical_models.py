"""The default exports of scikit-learn, LightGBM and XGBoost, as Python gets their results."""

import lightgbm
import numpy as np
import onnxmltools
import pytest
import xgboost
from onnxmltools.convert.common import data_types
from skl2onnx import to_onnx
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

import ingot
from tests.support.command import refusal, report
from tests.support.models import Pair, normal, reference_session, write_model

pytestmark = pytest.mark.filterwarnings("ignore")

X = normal(400, 5)
X[:, 4] = np.random.default_rng(1).integers(0, 9, 400)
SCORE = X[:, 0] * X[:, 1] + X[:, 2] + np.isin(X[:, 4], [1, 4, 5, 8]) * 2 - 1
TARGETS = {
    "two": np.where(SCORE > 0, 7, -3),
    "names": np.array(["ápple", "fig", "plum tree"])[np.digitize(SCORE, [-0.7, 0.7])],
    "three": np.digitize(SCORE, [-0.7, 0.7]),
    "binary": np.int64(SCORE > 0),
    "real": SCORE,
    "pair": np.stack([SCORE, X[:, 3]], 1),
}
HOLED = np.where(normal(*X.shape, seed=2) > 1.2, np.float32("nan"), X)


def assert_same(model, x, folder):
    reference = reference_session(model.SerializeToString())
    session = ingot.Session(ingot.compile(model.SerializeToString(), folder / "package", flags=["--verify"]))
    assert [port.type for port in session.get_outputs()] == [port.type for port in reference.get_outputs()]
    for rows in x[:1], x[::-1].copy():
        feed = {reference.get_inputs()[0].name: rows}
        for ours, theirs in zip(session.run(None, feed), reference.run(None, feed), strict=True):
            assert type(ours) is type(theirs)
            if isinstance(theirs, list):
                assert [list(row) for row in ours] == [list(row) for row in theirs]
                ours, theirs = (np.float32([[*row.values()] for row in each]) for each in (ours, theirs))
            if theirs.dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, 1e-3, 2e-5, strict=True)
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)


ESTIMATORS = [
    (linear_model.LogisticRegression(), "two names"),
    (linear_model.RidgeClassifier(), "two three"),
    (linear_model.SGDClassifier(loss="log_loss", random_state=0), "names"),
    (linear_model.LinearRegression(), "real pair"),
    (svm.LinearSVC(), "two names"),
    (svm.SVC(), "two names"),
    (svm.SVC(kernel="poly", probability=True, random_state=0), "two names"),
    (svm.SVR(kernel="sigmoid", gamma=0.01), "real"),
    (svm.NuSVR(kernel="linear", C=0.01), "real"),
    (svm.OneClassSVM(), "real"),
    (tree.DecisionTreeClassifier(random_state=0), "two names"),
    (tree.DecisionTreeRegressor(random_state=0), "pair"),
    (ensemble.RandomForestClassifier(21, random_state=0), "two names"),
    (ensemble.ExtraTreesRegressor(70, random_state=0), "real"),
    (ensemble.GradientBoostingClassifier(n_estimators=30, random_state=0), "two names"),
    (ensemble.GradientBoostingRegressor(random_state=0), "real"),
    (ensemble.AdaBoostClassifier(n_estimators=4, random_state=0), "names"),
    (ensemble.IsolationForest(n_estimators=3, random_state=0), "real"),
    (naive_bayes.GaussianNB(), "names"),
    (neighbors.KNeighborsClassifier(3), "names"),
    (neural_network.MLPClassifier(8, max_iter=20, random_state=0), "two names"),
    (calibration.CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2), "three"),
    (cluster.KMeans(3, random_state=0), "real"),
    (make_pipeline(preprocessing.RobustScaler(), decomposition.PCA(3), preprocessing.Normalizer()), "real"),
    (
        make_pipeline(
            preprocessing.StandardScaler(), preprocessing.Normalizer("max"), preprocessing.Binarizer()
        ),
        "real",
    ),
    (preprocessing.KBinsDiscretizer(3, encode="onehot-dense"), "real"),
    (
        compose.make_column_transformer(
            (preprocessing.OneHotEncoder(), [4]), (preprocessing.OrdinalEncoder(), [4])
        ),
        "real",
    ),
]


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(estimator, target) for estimator, targets in ESTIMATORS for target in targets.split()],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_scikit_learn(estimator, target, tmp_path):
    estimator.fit(X[:300], TARGETS[target][:300])
    assert_same(to_onnx(estimator, X[:1], target_opset={"": 21, "ai.onnx.ml": 3}), X, tmp_path)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(impute.SimpleImputer(), linear_model.LogisticRegression()),
        ensemble.RandomForestClassifier(9, random_state=0),
    ],
    ids=["imputer", "forest"],
)
def test_missing_values(estimator, tmp_path):
    assert_same(to_onnx(estimator.fit(HOLED[:300], TARGETS["names"][:300]), X[:1]), HOLED, tmp_path)


def test_float64(tmp_path):
    x = np.float64(X) + 1e-10
    assert_same(
        to_onnx(
            make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsRegressor()).fit(x, SCORE),
            x[:1],
        ),
        x,
        tmp_path,
    )


PORTS = [("x", data_types.FloatTensorType([None, 5]))]


@pytest.mark.parametrize("target", ["two", "names", "real"])
def test_lightgbm(target, tmp_path):
    kind = lightgbm.LGBMRegressor if target == "real" else lightgbm.LGBMClassifier
    model = kind(n_estimators=25, min_data_per_group=5, verbose=-1).fit(
        HOLED, TARGETS[target], categorical_feature=[4]
    )
    assert_same(onnxmltools.convert_lightgbm(model, initial_types=PORTS), HOLED, tmp_path)


@pytest.mark.parametrize("target", ["binary", "three", "real"])
def test_xgboost(target, tmp_path):
    model = (xgboost.XGBRegressor if target == "real" else xgboost.XGBClassifier)(n_estimators=25)
    assert_same(
        onnxmltools.convert_xgboost(model.fit(HOLED, TARGETS[target]), initial_types=PORTS), HOLED, tmp_path
    )


def test_the_command_line_compares_labels_and_lists_them(tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(
        to_onnx(linear_model.LogisticRegression().fit(X, TARGETS["names"]), X[:1]).SerializeToString()
    )
    np.save(tmp_path / "x.npy", X)
    assert report("check", model, tmp_path / "x.npy")["passed"]
    label, scores = report("inspect", model)["outputs"]
    assert label["strings"] == scores["string_keys"] == ["fig", "plum tree", "ápple"]


def test_an_input_of_strings_is_refused(tmp_path):
    words = TARGETS["names"][:, None]
    (tmp_path / "model.onnx").write_bytes(
        to_onnx(preprocessing.OneHotEncoder().fit(words), words).SerializeToString()
    )
    assert 'input "X": the element type STRING' in refusal("inspect", tmp_path / "model.onnx")


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_a_linear_classifier_with_one_score(transform, tmp_path):
    model = write_model(
        tmp_path / "model.onnx",
        f"""(float[n, 2] x) => (label, scores) {{ label, scores = ai.onnx.ml.LinearClassifier<
        classlabels_ints = [0, 1], coefficients = [1.0, 2.0], intercepts = [0.5],
        post_transform = "{transform}">(x) }}""",
    )
    Pair(model, tmp_path / "package").check(x=normal(9, 2))


def test_numbers_are_mapped_to_strings(tmp_path):
    graph = """(int64[n] x) => (string[n] y) { y = ai.onnx.ml.CategoryMapper<
        cats_int64s = [4, 1], cats_strings = ["four", "one"], default_string = "other">(x) }"""
    session = ingot.Session(ingot.compile(write_model(tmp_path / "model.onnx", graph), tmp_path / "package"))
    assert [*session.run(None, {"x": np.array([1, 2, 4])})[0]] == ["one", "other", "four"]
