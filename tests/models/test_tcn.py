import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tempocast.models.config import receptive_field
from tempocast.models.nn.tcn import ConvolutionStack, convolve, every

X, W = [1, 3, 0, 2, 4], [2, 1, -1]


def apply(x, taps, **options):
    x, taps = (torch.tensor(each, dtype=torch.float32)[None, :, None] for each in (x, taps))
    return convolve(x, taps, **options).flatten().tolist()


def test_convolution_of_the_worked_example():
    assert apply(X, W[::-1]) == [2, 1, 10]
    assert apply(X, W[::-1], stride=2) == [2, 10]


def test_the_kernel_flipped_back_gives_the_cross_correlation():
    sliding_dot_products = [sum(w * x for w, x in zip(W, X[s:], strict=False)) for s in range(3)]
    assert apply(X, W) == sliding_dot_products == [5, 4, -2]


@pytest.mark.parametrize(("m", "k"), [(5, 3), (9, 2), (4, 4), (7, 1)])
def test_unpadded_width_is_m_minus_k_plus_one(m, k):
    assert len(apply([1] * m, [1] * k)) == m - k + 1


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 3), st.integers(1, 6))
def test_convolution_agrees_with_a_plain_loop(k, d, stride, outputs):
    torch.manual_seed(0)
    x, f = torch.randn(2, (k - 1) * d + outputs, 3), torch.randn(4, k, 3)
    places = range(x.shape[1] - 1, (k - 1) * d - 1, -stride)[::-1]
    expected = torch.stack([sum(x[:, s - d * i] @ f[:, i].T for i in range(k)) for s in places], dim=1)
    torch.testing.assert_close(convolve(x, f.flip(1), dilation=d, stride=stride), expected)


@pytest.mark.parametrize(("kernel_size", "levels"), [(2, 1), (2, 5), (3, 3), (5, 2)])
def test_receptive_field_is_exactly_the_span_that_can_change_the_output(kernel_size, levels):
    torch.manual_seed(0)
    stack = ConvolutionStack(16, kernel_size, levels, dropout=0).double()
    x = torch.randn(8, 100, 16, dtype=torch.float64, requires_grad=True)
    outputs, _ = stack(x, x.new_zeros(8, stack.state_rows, 16))
    outputs[:, -1].sum().backward()
    reached = x.grad.abs().sum((0, 2)).nonzero().flatten().tolist()
    assert reached == list(range(100 - receptive_field(kernel_size, levels), 100))


@pytest.mark.parametrize("stride", [1, 2, 4, 16])
@pytest.mark.parametrize(("kernel_size", "levels"), [(2, 5), (3, 2)])
def test_pruning_changes_no_output(kernel_size, levels, stride):
    torch.manual_seed(0)
    stack = ConvolutionStack(4, kernel_size, levels, dropout=0)
    x = torch.randn(2, stack.state_rows + 38, 4)
    whole, _ = stack(x, torch.zeros(2, stack.state_rows, 4))
    torch.testing.assert_close(stack.pruned(x, stride), every(whole[:, stack.state_rows :], stride))
