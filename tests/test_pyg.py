"""PyG objects in the forms that users build."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import BRIEF, defense_view, pyg_inputs
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToSparseTensor

from labpoison_core import DataError, evaluate, load_dataset, poison

NODES = torch.arange(120)


@pytest.fixture
def fields(small):
    x, edges = pyg_inputs(small.graph)
    return {"x": x.float(), "edge_index": edges, "y": torch.tensor(small.labels)}


def hetero(x, edge_index, y):
    data = HeteroData()
    data["paper"].x, data["paper"].y, data["author"].x = x, y, x[:5]
    data["paper", "cites", "paper"].edge_index = edge_index[:, :100]
    data["paper", "extends", "paper"].edge_index = edge_index[:, 100:]
    data["author", "writes", "paper"].edge_index = torch.tensor([[0, 1], [7, 9]])
    return data


FORMS = {
    "numpy": lambda **fields: Data(**{key: value.numpy() for key, value in fields.items()}),
    "rows": lambda edge_index, **rest: Data(edge_index=edge_index.T, **rest),
    "adj_t": lambda **fields: ToSparseTensor(layout=torch.sparse_csr)(Data(**fields)),
    "hetero": hetero,
}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_directed_graph(fields, form, caplog):
    fields["edge_index"] = fields["edge_index"][:, fields["edge_index"].diff(dim=0)[0] > 0]
    expected = load_dataset(Data(**fields), directed=True).graph
    found = load_dataset(FORMS[form](**fields), directed=True).graph
    assert not (found.adjacency != expected.adjacency).nnz
    assert not (found.features != expected.features).nnz
    assert ("are not read: author" in caplog.text) == (form == "hetero")


@pytest.mark.parametrize(
    "masks",
    [
        {"train_mask": NODES < 80, "test_mask": NODES >= 80},
        {"train_mask": NODES < 80, "val_mask": False, "test_mask": (NODES >= 80).long()},
        {"train_mask": NODES[:60], "val_mask": NODES[60:80], "test_mask": NODES[80:]},
        {"train_idx": list(range(60)), "valid_idx": NODES[60:80], "test_idx": NODES[80:]},
        {"test_mask": NODES >= 80},
    ],
)
def test_the_users_test_nodes_are_never_labelled(fields, masks):
    poisoned = poison(Data(**fields, **masks), attack="random")
    assert (poisoned.nodes.tolist(), poisoned.test_nodes.tolist()) == (
        [*range(80)],
        [*range(80, 120)],
    )


def test_a_column_for_each_split_is_run_in_turn(fields):
    train = torch.stack([NODES < 30, (NODES >= 30) & (NODES < 70)], 1)
    data = Data(**fields, train_mask=train, test_mask=NODES >= 80)
    assert [len(poison(data, attack="none", split=split).nodes) for split in range(3)] == [
        30,
        40,
        30,
    ]


def test_weights_are_read_under_each_name_and_other_attributes_are_not(fields, caplog):
    weights = 1.0 + fields["edge_index"].sum(0) % 4
    expected = load_dataset(Data(**fields, edge_weight=weights)).graph.adjacency.data
    for named in ({"weight": weights}, {"edge_attr": weights}, {"edge_attr": weights[:, None]}):
        np.testing.assert_array_equal(
            load_dataset(Data(**fields, **named)).graph.adjacency.data, expected
        )
    assert "not read" not in caplog.text
    for other in (weights.long(), weights - 2, weights[:, None].repeat(1, 2)):
        assert set(load_dataset(Data(**fields, edge_attr=other)).graph.adjacency.data) == {1}
    assert caplog.text.count("edge_attr is not read") == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_index": torch.zeros(3, 5, dtype=torch.long)}, r"shape \(2, edges\)"),
        ({"edge_index": None}, "edge_index or adj_t"),
        ({"y": None}, "labels in y"),
        ({"edge_weight": torch.ones(3)}, "edge_weight has the shape"),
        ({"test_mask": torch.ones(7, dtype=torch.bool)}, "must be a mask of 120 nodes"),
        ({"train_mask": NODES < 90, "test_mask": NODES >= 80}, "overlap"),
    ],
)
def test_a_bad_object_is_explained(fields, changes, message):
    with pytest.raises(DataError, match=message):
        load_dataset(Data(**fields | changes))


def test_the_poison_comes_back_as_the_users_own_data(fields):
    fields["y"] = torch.tensor([5, 20, 7], dtype=torch.int32)[fields["y"]]
    data = Data(**fields, note="mine")
    poisoned = poison(data, attack="random", flips=9, clean_validation=True)
    back = poisoned.apply_to(data)
    changed = back.y != data.y
    assert (changed.sum(), changed[back.train_mask].sum(), back.note) == (9, 9, "mine")
    assert (back.y.dtype, set(back.y.tolist())) == (torch.int32, {5, 7, 20})
    assert (back.train_mask.sum(), back.val_mask.sum(), back.test_mask.sum()) == (30, 30, 60)
    assert data.y is fields["y"]
    assert "train_mask" not in data
    for labels in (data.y, data.y[:, None], data.y.numpy(), pd.Series(data.y.numpy())[::-1]):
        found = poisoned.apply_to(labels)
        found = found.sort_index() if isinstance(found, pd.Series) else found
        assert np.ravel(found).tolist() == back.y.tolist()
    assert poisoned.apply_to(hetero(**fields))["paper"].y.tolist() == back.y.tolist()
    again = poison(back, attack="random", flips=9, labeled=40, split=3).apply_to(back)
    assert ((again.y != back.y)[again.train_mask].sum(), "val_mask" in again) == (9, False)
    with pytest.raises(DataError, match="not the clean labels"):
        poisoned.apply_to(back)


@pytest.mark.parametrize("masks", [{"test_mask": NODES >= 80}, {}])
def test_predicted_knowledge_needs_no_test_labels(fields, masks):
    def flipped(y):
        data = Data(**fields | {"y": y}, train_mask=NODES < 80, **masks)
        return poison(data, attack="sgc-bin", knowledge="predicted").apply_to(y)

    hidden = flipped(fields["y"].where(NODES < 80, -1))
    assert hidden[:80].tolist() == flipped(fields["y"])[:80].tolist() != fields["y"][:80].tolist()
    assert (hidden[80:] == -1).all()


def test_a_view_converts_to_pyg_without_test_labels(fields):
    fields["edge_index"] = fields["edge_index"][:, fields["edge_index"].diff(dim=0)[0] > 0]
    dataset = load_dataset(Data(**fields), directed=True)
    view = defense_view(dataset)
    data = view.to_pyg()
    assert (data.y >= 0).tolist() == (data.train_mask | data.val_mask).tolist()
    assert data.y[data.train_mask].tolist() == view.train_labels.tolist()
    assert sorted(data.edge_index.T.tolist()) == sorted(fields["edge_index"].T.tolist())
    assert torch.equal(data.x, fields["x"])
    bare = defense_view(load_dataset(Data(**fields | {"x": None}))).to_pyg()
    assert (bare.x.is_sparse, bare.num_features) == (True, 120)


def test_a_report_displays_as_a_table_in_which_names_stay_text(small):
    report = evaluate(replace(small, name="<b>mine"), attack="random", **BRIEF)
    assert "&lt;b&gt;mine" in report._repr_html_()
    accuracy = f"{100 * report.summary[0].accuracy:.1f}"
    assert f"<td>{accuracy}" in report._repr_html_()
    assert accuracy in repr(report).splitlines()[-1]
