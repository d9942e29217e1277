"""Renders our boards with Grafana's Foundation SDK, which only developers have installed."""

import json
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import Any, assert_never

from grafana_foundation_sdk.builders import common as common_builders
from grafana_foundation_sdk.builders import dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from temporal_ops.adapters.grafana import ANNOTATION_TAG
from temporal_ops.monitoring.panels import Board, Graph, Panel, Stat, Table, Variable, uid

_SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
_TAG = "temporal-ops"
_GRID = 24


def render(board: Board) -> str:
    builder = (
        dashboard.Dashboard(board.title)
        .uid(uid(board.name))
        .description(board.description)
        .tags([_TAG])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus"))
        .link(_link("Temporal").type(model.DashboardLinkType.DASHBOARDS).tags([_TAG]))
    )
    for variable in board.variables:
        builder.with_variable(_variable(variable))
    for number, (panel, place) in enumerate(zip(board.panels, _places(board.panels), strict=True), 1):
        drawn = _panel(panel).id(number).title(panel.title).description(panel.description)
        drawn.datasource(_SOURCE).grid_pos(place)
        if panel.leads_to:
            link = _link(f"Causes: {panel.leads_to}").type(model.DashboardLinkType.LINK)
            drawn.links([link.url(f"/d/{uid(panel.leads_to)}")])
        builder.with_panel(drawn)
    document = json.loads(JSONEncoder().encode(builder.build()))
    document["annotations"] = {"list": [_operations()]}
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def _operations() -> dict[str, Any]:
    """Upgrades, as `adapters.grafana` marks them. The SDK's annotation builder takes data queries only."""
    return {
        "name": "Operations",
        "datasource": {"type": "grafana", "uid": "-- Grafana --"},
        "enable": True,
        "iconColor": "orange",
        "target": {"type": "tags", "tags": [ANNOTATION_TAG], "limit": 100, "matchAny": False},
    }


def _link(title: str) -> dashboard.DashboardLink:
    return dashboard.DashboardLink(title).include_vars(True).keep_time(True)


def _variable(variable: Variable) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(variable.name)
        .label(variable.name.replace("_", " ").capitalize())
        .datasource(_SOURCE)
        .query(f"label_values({variable.series}, {variable.label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        # Unlike a list of all values, this also matches series that lack the label.
        .all_value(".*")
        .current(model.VariableOption(text="All", value="$__all"))
    )


def _places(panels: Sequence[Panel]) -> Iterator[model.GridPos]:
    """Left to right, with a new row when one is full or the height changes. Stats share one row."""
    stats = sum(isinstance(panel, Stat) for panel in panels)
    x = y = row_height = 0
    for panel in panels:
        width = _GRID // stats if isinstance(panel, Stat) else panel.width if isinstance(panel, Table) else _GRID // 2
        height = 4 if isinstance(panel, Stat) else 8
        if x + width > _GRID or height != row_height:
            x, y, row_height = 0, y + row_height, height
        yield model.GridPos(h=height, w=width, x=x, y=y)
        x += width


def _panel(panel: Panel) -> timeseries.Panel | stat.Panel | table.Panel:
    match panel:
        case Graph():
            return _graph(panel)
        case Stat():
            return _stat(panel)
        case Table():
            return _table(panel)
        case _:
            assert_never(panel)


def _query(index: int, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ascii_uppercase[index]).expr(expression)


def _graph(graph: Graph) -> timeseries.Panel:
    legend = common_builders.VizLegendOptions().show_legend(True).display_mode(common.LegendDisplayMode.LIST)
    tooltip = common_builders.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI)
    drawn = timeseries.Panel().unit(graph.unit).axis_soft_min(0)
    drawn.legend(legend.placement(common.LegendPlacement.BOTTOM)).tooltip(tooltip.sort(common.SortOrder.DESCENDING))
    for index, (name, expression) in enumerate(graph.queries.items()):
        drawn.with_target(_query(index, expression).legend_format(name).range())
    return drawn


def _stat(figure: Stat) -> stat.Panel:
    # The first colour is also that of a missing figure, which must not look healthy.
    steps = [model.Threshold(None, "text"), model.Threshold(0, "red" if figure.red_below else "green")]
    if figure.red_below:
        steps.append(model.Threshold(figure.red_below, "green"))
    if figure.red_from:
        steps.append(model.Threshold(figure.red_from, "red"))
    return (
        stat.Panel()
        .unit(figure.unit)
        .no_value("unknown")
        .graph_mode(common.BigValueGraphMode.NONE)
        .reduce_options(common_builders.ReduceDataOptions().calcs(["last"]))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .with_target(_query(0, figure.query).instant())
    )


def _table(grid: Table) -> table.Panel:
    drawn = table.Panel().unit("short")
    titles = {}
    for index, column in enumerate(grid.columns):
        drawn.with_target(_query(index, column.query).format(PromQueryFormat.TABLE).instant())
        # Grafana numbers the value columns only when there are several.
        titles[f"Value #{ascii_uppercase[index]}" if len(grid.columns) > 1 else "Value"] = column.title
        drawn.override_by_name(column.title, [model.DynamicConfigValue("unit", column.unit)])
    if grid.leads_to:
        chosen = (
            "var-namespace=${__data.fields.temporal_namespace:percentencode}"
            "&var-queue=${__data.fields.task_queue:percentencode}"
        )
        url = (
            f"/d/{uid(grid.leads_to)}?{chosen}&${{datasource:queryparam}}&${{cluster:queryparam}}&${{__url_time_range}}"
        )
        drawn.override_by_name("task_queue", [model.DynamicConfigValue("links", [{"title": "This queue", "url": url}])])
    organize = {"excludeByName": {"Time": True}, "renameByName": titles}
    return (
        drawn.with_transformation(model.DataTransformerConfig("merge", options={}))
        .with_transformation(model.DataTransformerConfig("organize", options=organize))
        .sort_by([common_builders.TableSortByFieldState().display_name(grid.columns[0].title).desc(True)])
    )
